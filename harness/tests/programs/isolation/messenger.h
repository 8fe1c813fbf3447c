/* The block that passes between a test and messenger_runtime.S, by its offsets. */
#ifndef ISOLATION_MESSENGER_H
#define ISOLATION_MESSENGER_H

/* The arguments of `exchange`, but for the address. The status comes back in place of the first. */
#define BLOCK_CHANNEL 0
#define BLOCK_LENGTH 8
#define BLOCK_CAPACITY 16
#define BLOCK_IS_KEPT 24 /* the answer stays in the sandbox */
#define BLOCK_MESSAGE 32
#define BLOCK_VECTORS 1024 /* as FXSAVE finds them after the exchange */
#define BLOCK_SIZE 1536

#endif
