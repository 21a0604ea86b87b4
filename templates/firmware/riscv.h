/* The start-up code and the stopwatch of a 32-bit RISC-V in machine mode. */
#include "start.h"

#define WITH_CSR(code) ".option push\n.option arch, +zicsr\n" code "\n.option pop\n"

/* Interrupts are switched off, and a trap halts. */
__asm__(".pushsection .vectors, \"ax\"\n"
        ".globl reset\n"
        "reset:\n"
        "la t0, 1f\n"
        WITH_CSR("csrci mstatus, 8\n"
                 "csrw mtvec, t0")
        "la sp, __stack\n"
        "tail start\n"
        ".balign 4\n"
        "1: j 1b\n"
        ".popsection");

#ifndef CYCLE_COUNTER
#define CYCLE_COUNTER "mcycle"
#endif

static uint32_t started;

static uint32_t cycles(void)
{
    uint32_t count;

    __asm__ volatile(WITH_CSR("csrr %0, " CYCLE_COUNTER) : "=r"(count));
    return count;
}

void board_timer_start(void)
{
    started = cycles();
}

uint32_t board_timer_read(void)
{
    return cycles() - started;
}
