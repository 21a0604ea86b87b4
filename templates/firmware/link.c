/* The board's end of the link. fnc/verification/deployment/frames.py has the other, and the frame's layout.
 * MODEL, BATCH, WORDS_IN and WORDS_OUT come as macros, and SKETCH in an Arduino sketch, whose core
 * has the start-up code and the stack. Every target is little-endian. */
#include <stddef.h>

#include "board.h"
#include "harness.h"

enum { START = 1, RUN, STACK, BOOTED, OTHER_MODEL, NOT_STARTED, ANSWER = 0x80 };
enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };

#define CRC_RESIDUE 0x2144DF1CUL /* the CRC-32 of any bytes followed by their own */

typedef struct {
    uint8_t kind;
    uint8_t count;
    uint16_t number;
    uint32_t model;
} head_t;

static struct {
    head_t head;
    int32_t words[BATCH * WORDS_IN + 1]; /* and the checksum */
} request;

/* Kept, so that a request that comes twice is answered twice but run once. */
static int32_t results[BATCH][WORDS_OUT + 1];
static uint16_t last_number;
static uint8_t is_started;
static uint32_t cycles, idle_cycles;

static uint32_t crc32(uint32_t crc, const void *bytes, size_t size)
{
    crc = ~crc;
    for (size_t index = 0; index < size; index++) {
        crc ^= ((const uint8_t *)bytes)[index];
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = crc & 1 ? crc >> 1 ^ 0xEDB88320UL : crc >> 1;
        }
    }
    return ~crc;
}

static void send(const void *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        uint8_t byte = ((const uint8_t *)bytes)[index];
        if (byte == END || byte == ESCAPE) {
            board_send(ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        board_send(byte);
    }
}

static void answer(uint8_t kind, const void *words, size_t size)
{
    const head_t head = {kind | ANSWER, request.head.count, request.head.number, MODEL};
    const uint32_t crc = crc32(crc32(0, &head, sizeof head), words, size);

    board_send(END);
    send(&head, sizeof head);
    send(words, size);
    send(&crc, sizeof crc);
    board_send(END);
}

/* Reads to the end of a frame, and says whether it is whole. */
static uint8_t receive(void)
{
    size_t size = 0;
    uint8_t byte;

    while ((byte = board_receive()) != END) {
        if (byte == ESCAPE) {
            byte = board_receive() == ESCAPED_END ? END : ESCAPE;
        }
        if (size < sizeof request) {
            ((uint8_t *)&request)[size++] = byte;
        }
    }
    return request.head.count <= BATCH
           && size == sizeof(head_t) + 4 * ((size_t)request.head.count * WORDS_IN + 1)
           && crc32(0, &request, size) == CRC_RESIDUE;
}

__attribute__((noinline)) uint8_t harness_timed(uint8_t flags)
{
    cycles = board_timer_read() - idle_cycles;
    return flags;
}

static void run(void)
{
    for (uint8_t index = 0; index < request.head.count; index++) {
        harness_case(request.words + (size_t)index * WORDS_IN, results[index]);
        results[index][WORDS_OUT] = (int32_t)cycles;
    }
}

#ifndef SKETCH
#define PAINT 0xA5

extern uint8_t _end[], __stack[];

#ifdef __AVR__
#define STACK_END (__stack + 1) /* AVR's stack pointer is at the next free byte */
#else
#define STACK_END __stack
#endif

/* Fills the free RAM, short of this function's own frame. */
__attribute__((noinline)) static void paint_stack(void)
{
    volatile uint8_t here = 0;

    for (volatile uint8_t *byte = _end; (uintptr_t)byte < (uintptr_t)&here - 16; byte++) {
        *byte = PAINT;
    }
}

static void answer_stack(void)
{
    const volatile uint8_t *byte = _end;

    while (*byte == PAINT) {
        byte++;
    }
    const uint32_t used_and_spare[] = {(uintptr_t)STACK_END - (uintptr_t)byte,
                                       (uintptr_t)byte - (uintptr_t)_end};
    answer(STACK, used_and_spare, sizeof used_and_spare);
}
#endif

static void serve(void)
{
    const head_t *head = &request.head;

    if (head->model != MODEL) {
        answer(OTHER_MODEL, NULL, 0);
    } else if (head->kind == START) {
        harness_reset();
        is_started = 1;
        answer(START, NULL, 0);
    } else if (!is_started) {
        answer(NOT_STARTED, NULL, 0);
    } else if (head->kind == RUN) {
        if (head->number != last_number) {
            run();
        }
        answer(RUN, results, head->count * sizeof results[0]);
#ifndef SKETCH
    } else if (head->kind == STACK) {
        answer_stack();
#endif
    }
    last_number = head->number;
}

#ifdef SKETCH
void harness_announce(void)
{
    answer(BOOTED, NULL, 0);
}

void harness_serve(void)
{
    if (receive()) {
        serve();
    }
}
#else
/* What the stopwatch shows for no work, once any cache holds its code. */
static void calibrate(void)
{
    for (uint8_t round = 0; round < 2; round++) {
        board_timer_start();
        harness_timed(0);
    }
    idle_cycles = cycles;
}

int main(void)
{
    paint_stack();
    board_init();
    calibrate();
    answer(BOOTED, NULL, 0);
    for (;;) {
        if (receive()) {
            serve();
        }
    }
}
#endif
