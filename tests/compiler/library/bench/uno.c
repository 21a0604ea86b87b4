/* Runs the flash image on standard input on a simulated Uno. Each pair of arguments is the
 * millivolts at A0 and A1 for 50 ms, after which pin 9's duty is printed. So is serial output. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "avr_adc.h"
#include "avr_uart.h"
#include "sim_avr.h"

enum { PORTB = 0x25, TCCR1A = 0x80, OCR1AL = 0x88, PIN_9 = 0x02, COM1A1 = 0x80 };

static void stay_quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}
static void on_byte(avr_irq_t *irq, uint32_t byte, void *unused)
{
    static char line[256];
    static int length;

    line[length++] = (char)byte;
    if (byte == '\n' || length == sizeof line) {
        length -= (int)fwrite(line, 1, (size_t)length, stdout);
    }
}

int main(int count, char **words)
{
    uint32_t flags = 0;

    avr_global_logger_set(stay_quiet);
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr->frequency = 16000000;
    avr->vcc = avr->avcc = 5000;
    avr->codeend = fread(avr->flash, 1, avr->flashend, stdin);
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(
        avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);
    for (int word = 1; word < count; word += 2) {
        for (int pin = 0; pin < 2; pin++) {
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, pin), atoi(words[word + pin]));
        }
        for (avr_cycle_count_t end = avr->cycle + avr->frequency / 20; avr->cycle < end;) {
            if (avr_run(avr) != cpu_Running) {
                return 1;
            }
        }
        /* For 0 and 255, analogWrite takes the pin off the timer. */
        const uint8_t *data = avr->data;
        printf("%d\n", data[TCCR1A] & COM1A1 ? data[OCR1AL] : data[PORTB] & PIN_9 ? 255 : 0);
    }
    return 0;
}
