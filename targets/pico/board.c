/* RP2040. The link is the chip's own USB port, so no pin is driven. */
#include "systick.h"

#include "rp2040_usb.h"

#define RESETS_RESET REGISTER(0x4000C000)
#define RESETS_DONE REGISTER(0x4000C008)
#define CLK_REF_CTRL REGISTER(0x40008030)
#define CLK_REF_SELECTED REGISTER(0x40008038)
#define CLK_SYS_CTRL REGISTER(0x4000803C)
#define CLK_SYS_SELECTED REGISTER(0x40008044)
#define CLK_USB_CTRL REGISTER(0x40008054)
#define CLK_SYS_RESUS_CTRL REGISTER(0x40008078)
#define XOSC_CTRL REGISTER(0x40024000)
#define XOSC_STATUS REGISTER(0x40024004)
#define XOSC_STARTUP REGISTER(0x4002400C)
#define PLL_CS(pll) REGISTER(pll)
#define PLL_PWR(pll) REGISTER((pll) + 0x4)
#define PLL_FBDIV(pll) REGISTER((pll) + 0x8)
#define PLL_PRIM(pll) REGISTER((pll) + 0xC)

#define PLL_SYS 0x40028000
#define PLL_USB 0x4002C000
#define RESET_PLLS (3UL << 12)
#define RESET_USB (1UL << 24)
#define XOSC_ON (0xFABUL << 12 | 0xAA0) /* for a crystal of 1 to 15 MHz */
#define XOSC_STABLE (1UL << 31)
#define PLL_LOCK (1UL << 31)
#define PLL_PD_AND_VCOPD 0x21UL
#define PLL_POSTDIVPD 0x08UL
#define CLK_ENABLE (1UL << 11)

enum { REF_FROM_XOSC = 2, SYS_FROM_REF = 0, SYS_FROM_PLL = 1 };

#if CLOCK_HZ != 125000000
#error "PLL_SYS is set for 125 MHz"
#endif

/* The second-stage loader. The boot ROM copies these 256 bytes to RAM, checks the CRC that fnc puts
 * in the last four, and runs them. They map the flash by command 03h, which every flash chip has,
 * and start the program whose vectors follow. */
__asm__(".pushsection .boot2, \"ax\"\n"
        ".syntax unified\n"
        ".thumb\n"
        ".balign 4\n"
        "adr r7, 1f\n"
        "ldm r7!, {r0-r5}\n"
        "movs r6, #0\n"
        "str r6, [r0, #0x08]\n" /* SSIENR: off, while it is set up */
        "str r6, [r0, #0x04]\n" /* CTRLR1: one frame for each read */
        "str r1, [r0, #0x00]\n" /* CTRLR0 */
        "str r3, [r2]\n"        /* SPI_CTRLR0 */
        "movs r6, #4\n"
        "str r6, [r0, #0x14]\n" /* BAUDR: a quarter of the core's clock */
        "movs r6, #1\n"
        "str r6, [r0, #0x08]\n"
        "str r5, [r4]\n" /* VTOR */
        "ldm r5!, {r0, r1}\n"
        "mov sp, r0\n"
        "bx r1\n"
        ".balign 4\n"
        "1: .word 0x18000000, 31 << 16 | 3 << 8\n" /* frames of 32 bits, read as from an EEPROM */
        ".word 0x180000F4, 3 << 24 | 2 << 8 | 6 << 2\n" /* an 8-bit command, a 24-bit address */
        ".word 0xE000ED08, 0x10000100\n"
        ".org 256\n"
        ".popsection");

static void restart(uint32_t blocks)
{
    RESETS_RESET |= blocks;
    RESETS_RESET &= ~blocks;
    while (~RESETS_DONE & blocks) {
    }
}

/* It gives 12 MHz * times / first / second. */
static void start_pll(uint32_t pll, uint32_t times, uint32_t first, uint32_t second)
{
    PLL_CS(pll) = 1;
    PLL_FBDIV(pll) = times;
    PLL_PWR(pll) &= ~PLL_PD_AND_VCOPD;
    while (!(PLL_CS(pll) & PLL_LOCK)) {
    }
    PLL_PRIM(pll) = first << 16 | second << 12;
    PLL_PWR(pll) &= ~PLL_POSTDIVPD;
}

void board_init(void)
{
    CLK_SYS_RESUS_CTRL = 0;
    XOSC_STARTUP = 64 * 47; /* 64 ms, in units of 256 cycles: some crystals are slow to start */
    XOSC_CTRL = XOSC_ON;
    while (!(XOSC_STATUS & XOSC_STABLE)) {
    }
    CLK_SYS_CTRL &= ~1UL; /* off the PLL, where a debugger's reset would leave it */
    while (CLK_SYS_SELECTED != 1 << SYS_FROM_REF) {
    }
    CLK_REF_CTRL = REF_FROM_XOSC;
    while (CLK_REF_SELECTED != 1 << REF_FROM_XOSC) {
    }
    CLK_SYS_CTRL = SYS_FROM_REF; /* the other source changes only while it is not in use */
    CLK_USB_CTRL = 0;
    restart(RESET_PLLS);
    start_pll(PLL_SYS, 125, 6, 2);
    start_pll(PLL_USB, 100, 5, 5);
    CLK_SYS_CTRL = SYS_FROM_PLL;
    while (CLK_SYS_SELECTED != 1 << SYS_FROM_PLL) {
    }
    CLK_USB_CTRL = CLK_ENABLE;
    restart(RESET_USB);
    usb_init();
}
