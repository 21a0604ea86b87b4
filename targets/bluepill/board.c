/* STM32F103C8. USART1, on PA9 (TX) and PA10 (RX), is also the port of the ROM's bootloader. */
#define USART 1
#include "stm32.h"

#define RCC_CFGR REGISTER(0x40021004)
#define RCC_APB2RSTR REGISTER(0x4002100C)
#define RCC_APB2ENR REGISTER(0x40021018)
#define GPIOA_CRH REGISTER(0x40010804)
#define SCB_VTOR REGISTER(0xE000ED08)

#define RCC_SWS (3UL << 2)
#define RCC_IOPA (1UL << 2)
#define RCC_USART1 (1UL << 14)

/* The bootloader jumps here with no reset, so its vectors, its clock and its parity are undone. */
void board_init(void)
{
    SCB_VTOR = (uint32_t)&vectors;
    RCC_CFGR &= ~3UL; /* SW: the internal oscillator */
    while (RCC_CFGR & RCC_SWS) {
    }
    RCC_CFGR &= ~0x3FF0UL; /* HPRE, PPRE1 and PPRE2: no bus is divided */
    RCC_APB2ENR |= RCC_IOPA | RCC_USART1;
    RCC_APB2RSTR = RCC_USART1;
    RCC_APB2RSTR = 0;
    /* PA9 is an alternate push-pull output, and PA10 a floating input. */
    GPIOA_CRH = (GPIOA_CRH & ~0xFF0UL) | 0x4A0UL;
    usart1_init();
}
