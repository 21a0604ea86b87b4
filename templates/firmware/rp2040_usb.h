/* A serial port (CDC ACM) on the RP2040's USB controller, polled. It needs a 48 MHz clk_usb. */
#include "board.h"

#define USB_ADDRESS REGISTER(0x50110000)
#define USB_MAIN_CTRL REGISTER(0x50110040)
#define USB_SIE_CTRL REGISTER(0x5011004C)
#define USB_SIE_STATUS REGISTER(0x50110050)
#define USB_BUFF_STATUS REGISTER(0x50110058)
#define USB_STALL_ARM REGISTER(0x50110068)
#define USB_MUXING REGISTER(0x50110074)
#define USB_PWR REGISTER(0x50110078)

/* A pipe is twice its endpoint's number, and one more if it comes from the host. */
enum { CONTROL_IN, CONTROL_OUT, NOTICE_IN, DATA_IN = 4, DATA_OUT };

#define USB_RAM 0x50100000UL
#define USB_RAM_BYTES 4096
#define PIPE_CONTROL(pipe) REGISTER(USB_RAM + 4 * (pipe))
#define BUFFER_CONTROL(pipe) REGISTER(USB_RAM + 0x80 + 4 * (pipe))
#define BUFFER_OFFSET(pipe) ((pipe) <= CONTROL_OUT ? 0x100UL : 0x100UL + PACKET * (pipe))
#define BUFFER(pipe) ((volatile uint8_t *)(USB_RAM + BUFFER_OFFSET(pipe)))

#define PACKET 64U
#define SIE_PULL_UP (1UL << 16)
#define SIE_CONTROL_BUFFERS (1UL << 29)
#define SIE_SETUP (1UL << 17)
#define SIE_BUS_RESET (1UL << 19)
#define PIPE_ON (1UL << 31 | 1UL << 29) /* and each of its buffers shows in BUFF_STATUS */
#define BUFFER_LENGTH 0x3FFUL
#define BUFFER_AVAILABLE (1UL << 10)
#define BUFFER_STALL (1UL << 11)
#define BUFFER_DATA1 (1UL << 13)
#define BUFFER_FULL (1UL << 15)

enum { BULK = 2, INTERRUPT = 3 };

/* bRequest and bmRequestType. */
enum {
    GET_STATUS = 0x0080,
    GET_INTERFACE_STATUS = 0x0081,
    GET_ENDPOINT_STATUS = 0x0082,
    CLEAR_HALT = 0x0102,
    SET_ADDRESS = 0x0500,
    GET_DESCRIPTOR = 0x0680,
    GET_CONFIGURATION = 0x0880,
    SET_CONFIGURATION = 0x0900,
    SET_LINE_CODING = 0x2021,
    GET_LINE_CODING = 0x21A1,
    SET_LINE_STATE = 0x2221
};

/* Raspberry Pi's numbers for a Pico's plain serial port. Class 2, subclass 2 needs no driver. */
static const uint8_t device[] = {18, 1, 0, 2, 2, 2, 0, PACKET, 0x8A, 0x2E, 0x0A, 0, 0, 1, 0, 1, 1, 1};
static const uint8_t configuration[] = {
    9, 2, 67, 0, 2, 1, 0, 0x80, 50,     /* two interfaces, 100 mA */
    9, 4, 0, 0, 1, 2, 2, 0, 0,          /* the first controls the line */
    5, 0x24, 0, 0x10, 1,                /* CDC 1.10 */
    5, 0x24, 1, 0, 1,                   /* no call management */
    4, 0x24, 2, 2,                      /* it takes a line coding and a line state */
    5, 0x24, 6, 0, 1,                   /* for the second */
    7, 5, 0x81, INTERRUPT, 8, 0, 255,   /* notices, which are never sent */
    9, 4, 1, 0, 2, 10, 0, 0, 0,         /* the second carries the data */
    7, 5, 0x02, BULK, PACKET, 0, 0,
    7, 5, 0x82, BULK, PACKET, 0, 0,
};
static const uint8_t languages[] = {4, 3, 0x09, 0x04};
/* The product and the serial number, by which fnc knows the port. */
static const uint8_t name[] = {16, 3, 'F', 0, 'N', 0, 'C', 0, 'T', 0, 'E', 0, 'S', 0, 'T', 0};
static const uint8_t no_status[] = {0, 0};
static uint8_t line_coding[] = {0x00, 0xC2, 0x01, 0x00, 0, 0, 8};

static struct {
    const uint8_t *reply;
    uint32_t reply_left, request, value;
    uint32_t is_data1; /* a bit for each pipe */
    uint32_t received, taken, to_send;
    uint8_t configuration, is_sending;
} usb;

/* Gives a buffer to the controller, whose slower clock must see the rest before AVAILABLE. */
static void hand_over(uint32_t pipe, uint32_t length)
{
    const uint32_t toggle = usb.is_data1 >> pipe & 1 ? BUFFER_DATA1 : 0;
    const uint32_t control = length | toggle | (pipe & 1 ? 0 : BUFFER_FULL);

    usb.is_data1 ^= 1UL << pipe;
    BUFFER_CONTROL(pipe) = control;
    for (uint32_t count = 0; count < 12; count++) {
        __asm__ volatile("nop");
    }
    BUFFER_CONTROL(pipe) = control | BUFFER_AVAILABLE;
}

static void restart_pipe(uint32_t pipe)
{
    BUFFER_CONTROL(pipe) = 0;
    USB_BUFF_STATUS = 1UL << pipe;
    usb.is_data1 &= ~(1UL << pipe);
    if (pipe == DATA_IN) {
        usb.is_sending = 0;
    } else if (pipe == DATA_OUT) {
        usb.received = usb.taken = 0;
        hand_over(DATA_OUT, PACKET);
    }
}

/* No reply is a whole number of packets, so none needs an empty one after it. */
static void reply_more(void)
{
    const uint32_t size = usb.reply_left < PACKET ? usb.reply_left : PACKET;

    for (uint32_t index = 0; index < size; index++) {
        BUFFER(CONTROL_IN)[index] = *usb.reply++;
    }
    usb.reply_left -= size;
    hand_over(CONTROL_IN, size);
}

static void reply(const uint8_t *bytes, uint32_t size)
{
    const uint32_t asked = REGISTER(USB_RAM + 4) >> 16;

    usb.reply = bytes;
    usb.reply_left = size < asked ? size : asked;
    reply_more();
    hand_over(CONTROL_OUT, 0); /* for the host's acknowledgement, which may come early */
}

static void stall(void)
{
    USB_STALL_ARM = 3;
    BUFFER_CONTROL(CONTROL_IN) = BUFFER_STALL;
    BUFFER_CONTROL(CONTROL_OUT) = BUFFER_STALL;
}

static void describe(uint32_t kind_and_index)
{
    if (kind_and_index == 0x100) {
        reply(device, sizeof device);
    } else if (kind_and_index == 0x200) {
        reply(configuration, sizeof configuration);
    } else if (kind_and_index == 0x300) {
        reply(languages, sizeof languages);
    } else if (kind_and_index == 0x301) {
        reply(name, sizeof name);
    } else {
        stall();
    }
}

static void on_setup(void)
{
    const uint32_t endpoint = REGISTER(USB_RAM + 4) & 0xFF;

    usb.request = REGISTER(USB_RAM) & 0xFFFF;
    usb.value = REGISTER(USB_RAM) >> 16;
    usb.reply_left = 0;
    restart_pipe(CONTROL_IN);
    restart_pipe(CONTROL_OUT);
    usb.is_data1 |= 1UL << CONTROL_IN | 1UL << CONTROL_OUT;
    switch (usb.request) {
    case GET_DESCRIPTOR:
        describe(usb.value);
        break;
    case GET_STATUS:
    case GET_INTERFACE_STATUS:
    case GET_ENDPOINT_STATUS:
        reply(no_status, sizeof no_status);
        break;
    case GET_CONFIGURATION:
        reply(&usb.configuration, 1);
        break;
    case GET_LINE_CODING:
        reply(line_coding, sizeof line_coding);
        break;
    case SET_LINE_CODING:
        hand_over(CONTROL_OUT, sizeof line_coding);
        break;
    case SET_CONFIGURATION:
        usb.configuration = (uint8_t)usb.value;
        restart_pipe(DATA_IN);
        restart_pipe(DATA_OUT);
        hand_over(CONTROL_IN, 0);
        break;
    case CLEAR_HALT:
        restart_pipe(2 * (endpoint & 0xF) + !(endpoint & 0x80));
        usb.is_data1 |= 1UL << CONTROL_IN;
        hand_over(CONTROL_IN, 0);
        break;
    case SET_ADDRESS:
    case SET_LINE_STATE:
        hand_over(CONTROL_IN, 0);
        break;
    default:
        stall();
    }
}

static void poll(void)
{
    /* Read first: the buffers that were done before a setup packet are then all seen before it. */
    const uint32_t status = USB_SIE_STATUS & (SIE_SETUP | SIE_BUS_RESET);
    const uint32_t done = USB_BUFF_STATUS;

    USB_BUFF_STATUS = done;
    if (done & 1UL << CONTROL_IN) {
        if (usb.request == SET_ADDRESS) { /* only now: it was acknowledged from the old one */
            USB_ADDRESS = usb.value & 0x7F;
        } else if (usb.reply_left) {
            reply_more();
        }
    }
    if (done & 1UL << CONTROL_OUT && usb.request == SET_LINE_CODING) {
        for (uint32_t index = 0; index < sizeof line_coding; index++) {
            line_coding[index] = BUFFER(CONTROL_OUT)[index];
        }
        hand_over(CONTROL_IN, 0);
    }
    if (done & 1UL << DATA_IN) {
        usb.is_sending = 0;
    }
    if (done & 1UL << DATA_OUT) {
        usb.taken = 0;
        usb.received = BUFFER_CONTROL(DATA_OUT) & BUFFER_LENGTH;
        if (!usb.received) {
            hand_over(DATA_OUT, PACKET);
        }
    }
    USB_SIE_STATUS = status;
    if (status & SIE_BUS_RESET) {
        USB_ADDRESS = 0;
        usb.request = usb.configuration = 0;
    }
    if (status & SIE_SETUP) {
        on_setup();
    }
}

static void usb_init(void)
{
    for (uint32_t offset = 0; offset < USB_RAM_BYTES; offset += 4) {
        REGISTER(USB_RAM + offset) = 0;
    }
    PIPE_CONTROL(NOTICE_IN) = PIPE_ON | INTERRUPT << 26 | BUFFER_OFFSET(NOTICE_IN);
    PIPE_CONTROL(DATA_IN) = PIPE_ON | BULK << 26 | BUFFER_OFFSET(DATA_IN);
    PIPE_CONTROL(DATA_OUT) = PIPE_ON | BULK << 26 | BUFFER_OFFSET(DATA_OUT);
    USB_MUXING = 0x9; /* TO_PHY and SOFTCON */
    USB_PWR = 0xC;    /* VBUS is taken to be there */
    USB_MAIN_CTRL = 1;
    USB_SIE_CTRL = SIE_CONTROL_BUFFERS | SIE_PULL_UP;
}

static void flush(void)
{
    if (usb.to_send) {
        hand_over(DATA_IN, usb.to_send);
        usb.to_send = 0;
        usb.is_sending = 1;
    }
}

uint8_t board_receive(void)
{
    flush();
    while (usb.taken == usb.received) {
        poll();
    }
    const uint8_t byte = BUFFER(DATA_OUT)[usb.taken++];
    if (usb.taken == usb.received) {
        hand_over(DATA_OUT, PACKET);
    }
    return byte;
}

/* Every packet is short, since a host holds a full one back until more comes. */
void board_send(uint8_t byte)
{
    while (!usb.configuration || usb.is_sending) {
        poll();
    }
    BUFFER(DATA_IN)[usb.to_send++] = byte;
    if (usb.to_send == PACKET - 1) {
        flush();
    }
}
