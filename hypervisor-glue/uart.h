/* The 16550 UART at COM1. Also for assembly. */
#ifndef AMPHIBOX_UART_H
#define AMPHIBOX_UART_H

#define UART_DATA 0x3F8
#define UART_INTERRUPT_ENABLE 0x3F9
#define UART_DIVISOR_LOW 0x3F8
#define UART_DIVISOR_HIGH 0x3F9
#define UART_LINE_CONTROL 0x3FB
#define UART_LINE_STATUS 0x3FD

#define UART_LINE_8N1 0x03
#define UART_LINE_DIVISOR_ACCESS 0x80
#define UART_DIVISOR_115200 1
#define UART_STATUS_READY 0x20
#define UART_STATUS_IDLE 0x40

/* A port that never gets ready must not hang the boot. */
#define UART_POLL_LIMIT 100000

#endif
