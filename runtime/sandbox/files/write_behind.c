/*
 * MiniBox's cache buffer, for a run of small writes to one of Linux's files. Every other request
 * ends the run and sends the bytes first. So Linux sees all effects in the program's order, and no
 * descriptor, path or mapping can find the file stale.
 */
#include <errno.h>

#include "sandbox/files/internal.h"
#include "sandbox/memory.h"
#include "sandbox/signals.h"

#define BUFFER_SIZE ((size_t)64 << 10)
#define LARGEST_HELD_WRITE 1024

/* So many go straight to Linux first. A program that writes little gets its errors at once. */
#define DIRECT_WRITES 8

#define LONGEST_DELAY (UINT64_C(10) * NANOSECONDS_PER_MILLISECOND)

struct file *file_in_run; /* null if the latest request was no small write */

static unsigned run_length;
static size_t held;
static char bytes[BUFFER_SIZE];
static struct alarm delay;

/* The errors that no program has been told of, and the latest. Those of closed files stay. */
static unsigned failed_count;
static int latest_error;

/* Leaves the run ended. */
static bool send_held(struct file *file)
{
    const size_t size = held;

    file_in_run = NULL;
    held = 0;
    alarm_cancel(&delay);
    for (size_t done = 0; done < size;) {
        int64_t count = FORWARD(FORM_WRITE, file_handle(file), POINTER(bytes + done), size - done);

        if (count <= 0 && count != -EINTR) {
            file->write_error = latest_error = count < 0 ? (int)count : -EIO;
            failed_count++;
            return false;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

void write_behind_end_run(void)
{
    send_held(file_in_run);
}

static void send_and_go_on(void)
{
    struct file *file = file_in_run;

    if (send_held(file)) {
        file_in_run = file;
    }
}

static void ring(struct alarm *due)
{
    (void)due;
    send_and_go_on();
}

static int take_error(struct file *file)
{
    int error = file->write_error;

    failed_count -= error != 0;
    file->write_error = 0;
    return error;
}

int write_behind_flush(struct file *file)
{
    write_behind_release(file);
    return take_error(file);
}

void write_behind_release(const struct file *file)
{
    if (file == file_in_run) {
        write_behind_end_run();
    }
}

int write_behind_finish(void)
{
    write_behind_settle();
    return failed_count > 0 ? latest_error : 0;
}

static bool is_small_and_in_order(const struct transfer *transfer)
{
    return transfer->size - 1 < LARGEST_HELD_WRITE && transfer->offset == CURRENT_OFFSET;
}

/* The copy can fault and make a request, which ends the run. */
static bool hold(struct file *file, struct transfer *transfer)
{
    const size_t size = transfer->size;

    if (size > BUFFER_SIZE - held) {
        send_and_go_on();
    }
    if (file != file_in_run || transfer_peek(transfer, bytes + held, size) != 0 ||
        file != file_in_run) {
        return false;
    }
    if (held == 0) {
        delay.ring = ring;
        alarm_set(&delay, clock_after(LONGEST_DELAY));
    }
    held += size;
    transfer_advance(transfer, size);
    return true;
}

/* A stream is shared with the caller. A file with no blocks, as in /sys, may take each write apart.
 */
static bool suits_buffer(struct file *file)
{
    struct stat status;

    return file->path != NULL && (file->flags & (O_DSYNC | O_DIRECT)) == 0 &&
           file_status(file, &status) == 0 && status.st_blocks > 0 && !file_is_mirrored(file);
}

/* A signal that ended the launcher at once would lose what is held. */
static bool start_holding(struct file *file)
{
    if (!suits_buffer(file)) {
        return false;
    }
    signals_watch_outside(ENDING_SIGNALS, 0);
    return true;
}

int64_t write_behind_send(struct file *file, struct transfer *transfer)
{
    const int64_t size = (int64_t)transfer->size;
    const bool is_small = is_small_and_in_order(transfer);
    const unsigned length = file == file_in_run ? run_length : 0;

    if (is_small && length == DIRECT_WRITES && hold(file, transfer)) {
        return size;
    }
    int error = write_behind_flush(file);
    int64_t count = error != 0 ? error : outside_send(file, transfer);

    if (is_small && count == size && length < DIRECT_WRITES &&
        (length + 1 < DIRECT_WRITES || start_holding(file))) {
        run_length = length + 1;
        file_in_run = file;
    }
    return count;
}
