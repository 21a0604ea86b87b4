/* Runs on the host: an Uno under simavr, which moves only when it is told to, on standard input.
 *
 * Each request gives the voltages at the analog pins, some bytes for the serial port, and the cycle
 * up to which to run. The answer is the chip's I/O registers, and what it has sent. */
#define _DEFAULT_SOURCE
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include "avr_adc.h"
#include "avr_uart.h"
#include "harness.h"
#include "sim_avr.h"

#define HOST 0
#define MOST_BYTES 16384

static const uint8_t TIMER_CONTROLS[] = {0x80, 0x81, 0xB0, 0xB1};

static struct {
    uint64_t until;
    uint16_t millivolts[6];
    uint16_t count, resets;
} request;
static struct {
    uint32_t count;
    uint8_t registers[256];
    uint8_t bytes[MOST_BYTES];
} answer;
static uint8_t incoming[MOST_BYTES];
static uint32_t incoming_count, incoming_next;
static int is_full = 1; /* until the program turns its receiver on */

static void stay_quiet(avr_t *avr, const int level, const char *format, va_list arguments)
{
    (void)avr, (void)level, (void)format, (void)arguments;
}

static void stay_awake(avr_t *avr, avr_cycle_count_t cycles)
{
    (void)avr, (void)cycles;
}

static void on_uart(avr_irq_t *irq, uint32_t value, void *unused)
{
    (void)unused;
    if (irq->irq != UART_IRQ_OUTPUT) {
        is_full = irq->irq == UART_IRQ_OUT_XOFF && value;
    } else if (answer.count < MOST_BYTES) {
        answer.bytes[answer.count++] = (uint8_t)value;
    }
}

static avr_irq_t *uart(avr_t *avr, int line)
{
    return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), line);
}

static int receive(void *place, size_t count)
{
    return count == 0 || recv(HOST, place, count, MSG_WAITALL) == (ssize_t)count;
}

static int take_request(void)
{
    memmove(incoming, incoming + incoming_next, incoming_count -= incoming_next);
    incoming_next = 0;
    if (!receive(&request, sizeof request) || request.count > MOST_BYTES) {
        return 0;
    }
    if (incoming_count + request.count > MOST_BYTES) {
        incoming_count = 0; /* a line loses what nobody reads */
    }
    incoming_count += request.count;
    return receive(incoming + incoming_count - request.count, request.count);
}

HARNESS_EXPORT void harness_main(harness_progress_t *progress, const uint8_t *flash)
{
    uint32_t flags = 0; /* no echo on the console, and no sleep at each poll */

    avr_global_logger_set(stay_quiet);
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    if (!avr) {
        return;
    }
    avr_init(avr);
    avr->frequency = CLOCK_HZ;
    avr->vcc = avr->avcc = MILLIVOLTS;
    avr->sleep = stay_awake;
    avr->codeend = avr->flashend;
    /* simavr lacks the phase-correct mode of timers 1 and 2, and would overflow them at each count,
     * which takes most of its time. Only their duties are wanted, so their clocks stay off. */
    for (size_t i = 0; i < sizeof TIMER_CONTROLS; i++) {
        avr->io[AVR_DATA_TO_IO(TIMER_CONTROLS[i])].w.c = NULL;
    }
    memcpy(avr->flash, flash, avr->flashend + 1);
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(uart(avr, UART_IRQ_OUTPUT), on_uart, NULL);
    avr_irq_register_notify(uart(avr, UART_IRQ_OUT_XON), on_uart, NULL);
    avr_irq_register_notify(uart(avr, UART_IRQ_OUT_XOFF), on_uart, NULL);
    for (progress->current = 0; take_request(); answer.count = 0) {
        for (int pin = 0; pin < 6; pin++) {
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, pin), request.millivolts[pin]);
        }
        if (request.resets) {
            const avr_cycle_count_t now = avr->cycle;

            avr_reset(avr);
            avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
            avr->cycle = now;
            is_full = 1;
        }
        while (avr->cycle < request.until) {
            while (incoming_next < incoming_count && !is_full) {
                avr_raise_irq(uart(avr, UART_IRQ_INPUT), incoming[incoming_next++]);
            }
            const int state = avr_run(avr);
            if (state != cpu_Running && state != cpu_Sleeping) {
                return;
            }
        }
        memcpy(answer.registers, avr->data, sizeof answer.registers);
        if (send(HOST, &answer, sizeof answer - MOST_BYTES + answer.count, 0) < 0) {
            return;
        }
    }
}
