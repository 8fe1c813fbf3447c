/* A library that does whatever the tests need, good and bad. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

typedef uint64_t callback(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static atomic_ulong counter;
static callback *thread_callback;

void nothing(void)
{
}

uint64_t count(void)
{
    return ++counter;
}

uint64_t which(void)
{
    return 1;
}

/* Each argument has its own weight. */
uint64_t weigh(uint64_t number, ...)
{
    uint64_t sum = 0;
    va_list values;

    va_start(values, number);
    while (number-- > 0) {
        sum = sum * 3 + va_arg(values, uint64_t);
    }
    va_end(values);
    return sum;
}

uint64_t mix(const uint8_t *in, uint8_t *out, uint8_t *both, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        out[index] += in[index] ^ both[index];
        both[index]++;
    }
    return size;
}

/* It writes before and beyond its buffer. */
void overrun(char *buffer, size_t size)
{
    memset(buffer, 'x', size + 8);
}

uint64_t relay(callback *host, uint64_t value)
{
    return host(value, 2, 3, 4, 5, 6) + 1;
}

void pester(callback *host)
{
    for (;;) {
        host(0, 0, 0, 0, 0, 0);
    }
}

static void *call_from_thread(void *value)
{
    return (void *)thread_callback((uintptr_t)value, 2, 3, 4, 5, 6);
}

uint64_t relay_by_thread(callback *host, uint64_t value)
{
    pthread_t thread;
    void *result = NULL;

    thread_callback = host;
    pthread_create(&thread, NULL, call_from_thread, (void *)value);
    pthread_join(thread, &result);
    return (uintptr_t)result;
}

/* Returns only when that many calls are in it at once. */
uint64_t meet(uint64_t parties)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
    static volatile uint64_t arrived;

    pthread_mutex_lock(&lock);

    const uint64_t own = ++arrived;

    pthread_cond_broadcast(&arrival);
    while (arrived < parties) {
        pthread_cond_wait(&arrival, &lock);
    }
    pthread_mutex_unlock(&lock);
    return own;
}

/* Each gives 0 or the error. */
int try_file(const char *path, int flags)
{
    const int file = open(path, flags, 0600);

    return file < 0 ? errno : close(file);
}

int try_server(void)
{
    const struct sockaddr address = {AF_INET, {0, 9, (char)192, 0, 2, 1}};

    return connect(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof address) != 0 ? errno : 0;
}

/* Neither is flushed. */
int echo(const char *path)
{
    char line[32] = "";
    FILE *file = fopen(path, "w");

    fprintf(stderr, "from the library\n");
    if (fgets(line, sizeof line, stdin) != NULL && file != NULL) {
        fputs(line, file);
    }
    return printf("heard %.5s", line);
}

/* The VT Container's example A, and with a condition that never holds its example B. */
uint64_t use_port(int wanted)
{
    if (wanted) {
        __asm__ volatile("out %%eax, $0xf1" : : "a"(32));
    }
    return 7;
}

/* Example C. */
void store_wildly(int *pointer)
{
    pointer[10 << 20] = 10;
}

/* Example D: it returns into the middle of a MOV, whose operand is four INT3. */
void jump_into_instruction(void)
{
    __asm__ volatile("lea 1f+1(%%rip), %%rax; push %%rax; ret; 1: mov $0xcccccccc, %%eax"
                     :
                     :
                     : "rax");
}

void spin(callback *first)
{
    if (first != NULL) {
        first(0, 0, 0, 0, 0, 0);
    }
    for (;;) {
        __asm__ volatile("");
    }
}

static void *abort_in_thread(void *unused)
{
    (void)unused;
    abort();
}

void abort_by_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, abort_in_thread, NULL);
    pause();
}

static volatile sig_atomic_t heard;

static void hear(int number)
{
    heard = number;
}

uint64_t signal_own_process(void)
{
    signal(SIGUSR1, hear);
    kill(getpid(), SIGUSR1);
    return (uint64_t)heard;
}

void hoard(void)
{
    for (;;) {
        char *block = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memset(block, 1, 1 << 20);
    }
}
