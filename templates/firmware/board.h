/* What a board's board.c gives the test firmware. CLOCK_HZ and BAUD come from its target.toml. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define board_init harness_board_init /* a library or an Arduino core may have the plain name */

/* Sets up the clock, the timer, and the UART for 8 data bits, no parity and 1 stop bit. */
void board_init(void);

/* Both wait for as long as it takes. */
uint8_t board_receive(void);
void board_send(uint8_t byte);

/* A stopwatch that counts the processor's cycles. It is read once for each start. */
void board_timer_start(void);
uint32_t board_timer_read(void);

#endif
