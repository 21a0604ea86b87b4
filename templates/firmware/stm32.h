/* A USART of an STM32F1, F2 or F4 whose buses run at the core's clock. It is USART2, started by
 * usart2_init, or on an F1 USART1 if USART is first defined as 1. */
#include "systick.h"

#if USART == 1
#define USART_BASE 0x40013800
#define usart1_init usart_init
#else
#define USART_BASE 0x40004400
#define usart2_init usart_init
#endif

#define USART_SR REGISTER(USART_BASE)
#define USART_DR REGISTER(USART_BASE + 0x4)
#define USART_BRR REGISTER(USART_BASE + 0x8)
#define USART_CR1 REGISTER(USART_BASE + 0xC)

#define USART_RXNE (1UL << 5)
#define USART_TXE (1UL << 7)
#define USART_RE (1UL << 2)
#define USART_TE (1UL << 3)
#define USART_UE (1UL << 13)

static void usart_init(void)
{
    USART_BRR = (CLOCK_HZ + BAUD / 2) / BAUD;
    USART_CR1 = USART_UE | USART_TE | USART_RE;
}

/* Reading SR and then DR also clears an overrun. */
uint8_t board_receive(void)
{
    while (!(USART_SR & USART_RXNE)) {
    }
    return (uint8_t)USART_DR;
}

void board_send(uint8_t byte)
{
    while (!(USART_SR & USART_TXE)) {
    }
    USART_DR = byte;
}
