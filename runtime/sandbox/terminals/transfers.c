/* Reading and writing the two ends of a pseudo-terminal. */
#include <errno.h>

#include "sandbox/terminals/internal.h"

#define NANOSECONDS_PER_TENTH (NANOSECONDS_PER_SECOND / 10)

static int64_t read_master(struct file *file, void *buffer, size_t size, int64_t offset)
{
    struct pseudo_terminal *pair = file->object;

    (void)offset;
    if (size > 0 && pair->discipline.output_size == 0) {
        return pair->is_abandoned ? -EIO : -EAGAIN;
    }
    size = discipline_take_output(&pair->discipline, buffer, size);
    wake_all(&pair->changes);
    return (int64_t)size;
}

static int64_t written(struct pseudo_terminal *pair, size_t count, size_t size)
{
    if (count == 0) {
        return size == 0 ? 0 : -EAGAIN;
    }
    wake_all(&pair->changes);
    return (int64_t)count;
}

size_t pseudo_terminal_type(struct pseudo_terminal *pair, const uint8_t *keys, size_t size)
{
    size_t count = 0;

    while (count < size && discipline_takes_key(&pair->discipline)) {
        int number = discipline_key(&pair->discipline, keys[count++]);

        if (number != 0) {
            terminal_signal(&pair->terminal, number);
        }
    }
    return count;
}

static int64_t write_master(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    (void)offset;
    return written(file->object, pseudo_terminal_type(file->object, buffer, size), size);
}

static unsigned poll_master(struct file *file)
{
    const struct pseudo_terminal *pair = file->object;

    return (pair->discipline.output_size > 0 ? READ_EVENTS : 0) |
           (discipline_takes_key(&pair->discipline) ? WRITE_EVENTS : 0) |
           (pair->is_abandoned ? POLLHUP : 0);
}

static bool takes_output(const struct discipline *discipline)
{
    return !discipline->is_stopped && discipline_can_print(discipline);
}

static int64_t write_slave(struct file *file, const void *buffer, size_t size, int64_t offset)
{
    struct pseudo_terminal *pair = file->object;
    size_t count = 0;

    (void)offset;
    if (pair->is_hung_up) {
        return -EIO;
    }
    int error =
        discipline_has(&pair->discipline, TOSTOP) ? terminal_admit(&pair->terminal, SIGTTOU) : 0;

    if (error != 0) {
        return error;
    }
    while (count < size && takes_output(&pair->discipline)) {
        discipline_print(&pair->discipline, ((const uint8_t *)buffer)[count++]);
    }
    return written(pair, count, size);
}

static int64_t take_input(struct pseudo_terminal *pair, struct transfer *transfer)
{
    size_t count = discipline_read(&pair->discipline, (uint8_t *)transfer_piece,
                                   smaller(transfer->size, TERMINAL_INPUT_SIZE));

    wake_all(&pair->changes);
    return transfer_put(transfer, transfer_piece, count) != 0 ? -EFAULT : (int64_t)count;
}

/* termios(3): without a minimum the time runs from the call, and with one from the last byte. */
static int64_t receive_slave(struct file *file, struct transfer *transfer)
{
    struct pseudo_terminal *pair = file->object;
    bool by_lines = discipline_has(&pair->discipline, ICANON);
    int64_t minimum = by_lines ? 0 : pair->discipline.settings.c_cc[VMIN];
    uint64_t patience = pair->discipline.settings.c_cc[VTIME] * (uint64_t)NANOSECONDS_PER_TENTH;
    uint64_t deadline = by_lines || minimum > 0 ? NO_DEADLINE : clock_after(patience);
    int64_t result = 0;
    int64_t done = 0;

    while (result >= 0 && !pair->is_hung_up && transfer->size > 0) {
        result = terminal_admit(&pair->terminal, SIGTTIN);
        if (result == 0 && pair->discipline.readable_size > 0) {
            result = take_input(pair, transfer);
            done += result > 0 ? result : 0;
            if (done >= minimum) {
                break;
            }
            deadline = patience != 0 ? clock_after(patience) : NO_DEADLINE;
        } else if (result == 0) {
            result = transfer->may_wait || clock_until(deadline) == 0
                         ? wait_on(&pair->changes, deadline)
                         : -EAGAIN;
        }
    }
    return done > 0 || result == -ETIMEDOUT ? done : result;
}

static unsigned poll_slave(struct file *file)
{
    const struct pseudo_terminal *pair = file->object;
    const struct discipline *discipline = &pair->discipline;
    const cc_t *keys = discipline->settings.c_cc;
    size_t enough =
        !discipline_has(discipline, ICANON) && keys[VTIME] == 0 && keys[VMIN] > 0 ? keys[VMIN] : 1;

    if (pair->is_hung_up) {
        return READ_EVENTS | WRITE_EVENTS | POLLERR | POLLHUP;
    }
    return (discipline->readable_size >= enough ? READ_EVENTS : 0) |
           (takes_output(discipline) ? WRITE_EVENTS : 0);
}

const struct file_operations master_operations = {
    .read = read_master,
    .write = write_master,
    .poll = poll_master,
    .control = pseudo_terminal_control,
    .release = pseudo_terminal_release_master,
};

const struct file_operations slave_operations = {
    .receive = receive_slave,
    .write = write_slave,
    .poll = poll_slave,
    .control = pseudo_terminal_control,
    .release = pseudo_terminal_release_slave,
};
