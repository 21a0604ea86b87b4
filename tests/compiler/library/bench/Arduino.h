/* An Uno's pins and clock on the host. The program runs a sketch for one period with each row of
 * READINGS, and prints what it does as "TIME PIN DUTY" or "TIME TEXT". The serial port takes
 * standard input, at 115200 baud, and what the sketch writes to it byte by byte is standard error. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#define constrain(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define round(x) ((long)((x) + 0.5))
#define bit(b) (1UL << (b))
#define word(...) makeWord(__VA_ARGS__)
#define F(text) text
#define NUM_ANALOG_INPUTS 6
#define digitalPinHasPWM(p) ((p) == 3 || (p) == 5 || (p) == 6 || ((p) >= 9 && (p) <= 11))
enum { LOW, HIGH, OUTPUT, A0 = 14, A1, A2, A3, A4, A5 };

static const int bench_readings[][8] = {READINGS};
static const uint64_t bench_start = 0xFFFF0000; /* near the clock's wrap */
static uint64_t bench_now = bench_start;
static unsigned bench_row;

static unsigned long long bench_time() { return bench_now - bench_start; }

struct {
    uint64_t next_in, idle_from;
    void begin(long) {}
    int available() { return bench_now >= next_in && ungetc(getchar(), stdin) != EOF; }
    int read() { return next_in = bench_now + 87, getchar(); }
    int availableForWrite() { return 63 - (idle_from > bench_now ? (idle_from - bench_now) / 87 : 0); }
    void write(uint8_t byte) {
        if (availableForWrite() < 1) {
            printf("%llu BLOCKED\n", bench_time());
        }
        idle_from = (idle_from > bench_now ? idle_from : bench_now) + 87;
        fputc(byte, stderr);
    }
    void println(const char *text) { printf("%llu %s\n", bench_time(), text); }
} Serial;

uint32_t micros() { return (uint32_t)(bench_now += 7); }
void pinMode(int, int) {}
int analogRead(int pin) { return bench_readings[bench_row][pin - A0]; }
static int bench_levels[64];
int digitalRead(int pin) { return bench_levels[pin]; }
void digitalWrite(int pin, int level) { printf("%llu %d %d\n", bench_time(), pin, bench_levels[pin] = level); }
void analogReadResolution(int bits) { printf("%llu reads %d bits\n", bench_time(), bits); }
void analogWriteResolution(int bits) { printf("%llu writes %d bits\n", bench_time(), bits); }
void analogWrite(int pin, int duty) { printf("%llu %d %d\n", bench_time(), pin, duty); }

void setup();
void loop();

int main() {
    for (setup(); bench_row < sizeof bench_readings / sizeof *bench_readings; bench_row++) {
        while (bench_time() < (bench_row + 1.5) * PERIOD) {
            loop();
        }
    }
}
