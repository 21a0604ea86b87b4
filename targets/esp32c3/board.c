/* ESP32-C3, started by the boot ROM in place of a bootloader. The ROM has set up the clock, UART0
 * and the USB serial port for its own messages. A board may have either port, so the firmware
 * listens on both, and answers on the one that last spoke. */
#define CYCLE_COUNTER "0x7E2" /* mpccr: this core has no mcycle */
#include "riscv.h"

#define UART_FIFO REGISTER(0x60000000)
#define UART_STATUS REGISTER(0x6000001C)
#define RTC_WDTCONFIG0 REGISTER(0x60008090)
#define RTC_WDTWPROTECT REGISTER(0x600080A8)
#define RTC_SWD_CONF REGISTER(0x600080AC)
#define RTC_SWD_WPROTECT REGISTER(0x600080B0)
#define TIMG0_WDTCONFIG0 REGISTER(0x6001F048)
#define TIMG0_WDTWPROTECT REGISTER(0x6001F064)
#define USB_EP1 REGISTER(0x60043000)
#define USB_EP1_CONF REGISTER(0x60043004)

#define UART_RECEIVED (UART_STATUS & 0x3FF)
#define UART_UNSENT (UART_STATUS >> 16 & 0x3FF)
#define WDT_KEY 0x50D83AA1UL
#define SWD_KEY 0x8F1D312AUL
#define SWD_AUTO_FEED (1UL << 31)
#define TIMG_WDT_UPDATE (1UL << 22)
#define USB_WRITE_DONE 1UL
#define USB_HAS_ROOM 2UL
#define USB_HAS_DATA 4UL
#define SHORT_PACKET 63 /* a host holds a full one back until more comes */

#if BAUD != 115200
#error "the boot ROM sets UART0 to 115200 baud"
#endif

static uint8_t is_on_usb, unflushed;

void board_init(void)
{
    /* A boot from flash starts three watchdogs. */
    RTC_WDTWPROTECT = WDT_KEY;
    RTC_WDTCONFIG0 = 0;
    RTC_WDTWPROTECT = 0;
    RTC_SWD_WPROTECT = SWD_KEY;
    RTC_SWD_CONF |= SWD_AUTO_FEED;
    RTC_SWD_WPROTECT = 0;
    TIMG0_WDTWPROTECT = WDT_KEY;
    TIMG0_WDTCONFIG0 = 0;
    TIMG0_WDTCONFIG0 = TIMG_WDT_UPDATE;
    TIMG0_WDTWPROTECT = 0;
    /* mpcer and mpcmr: the counter counts cycles, and wraps. */
    __asm__ volatile(WITH_CSR("csrwi 0x7E0, 1\ncsrwi 0x7E1, 1"));
}

static void flush(void)
{
    if (unflushed) {
        USB_EP1_CONF = USB_WRITE_DONE;
        unflushed = 0;
    }
}

uint8_t board_receive(void)
{
    flush();
    for (;;) {
        if (USB_EP1_CONF & USB_HAS_DATA) {
            is_on_usb = 1;
            return (uint8_t)USB_EP1;
        }
        if (UART_RECEIVED) {
            is_on_usb = 0;
            return (uint8_t)UART_FIFO;
        }
    }
}

void board_send(uint8_t byte)
{
    if (is_on_usb) {
        while (!(USB_EP1_CONF & USB_HAS_ROOM)) {
        }
        USB_EP1 = byte;
        if (++unflushed == SHORT_PACKET) {
            flush();
        }
    } else {
        while (UART_UNSENT > 100) { /* of 128 */
        }
        UART_FIFO = byte;
    }
}
