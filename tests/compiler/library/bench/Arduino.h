/* An Uno's pins and clock on the host. The program runs a sketch for one period with each row of
 * READINGS, and prints what it does as "TIME PIN DUTY" or "TIME TEXT". */
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#define constrain(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define round(x) ((long)((x) + 0.5))
#define bit(b) (1UL << (b))
#define F(text) text
#define NUM_ANALOG_INPUTS 6
#define digitalPinHasPWM(p) ((p) == 3 || (p) == 5 || (p) == 6 || ((p) >= 9 && (p) <= 11))
enum { A0 = 14, OUTPUT };

static const int bench_readings[][8] = {READINGS};
static const uint64_t bench_start = 0xFFFF0000; /* near the clock's wrap */
static uint64_t bench_now = bench_start;
static unsigned bench_row;

static unsigned long long bench_time() { return bench_now - bench_start; }

struct {
    void begin(long) {}
    void println(const char *text) { printf("%llu %s\n", bench_time(), text); }
} Serial;

uint32_t micros() { return (uint32_t)(bench_now += 7); }
void pinMode(int, int) {}
int analogRead(int pin) { return bench_readings[bench_row][pin - A0]; }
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
