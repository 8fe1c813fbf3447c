/*
 * The process in which one handler runs, in ring 3. It loads the library that its argument names,
 * and calls that one's table for each message of the runtime and for the bytes of its sockets.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "amphibox/handler.h"
#include "common/endpoint.h"
#include "common/handlers.h"
#include "common/protocol.h"

_Static_assert(HANDLER_TRANSFER_LIMIT == AMPHIBOX_HANDLER_TRANSFER_LIMIT, "the header says it");

#define CURRENT_OFFSET (-1)
#define NAME_SIZE (PATH_MAX + sizeof "stream:")

/* A socket that is writable has room for this much. */
#define SOCKET_PIECE_SIZE 4096

struct opening {
    bool is_open;
    void *state;
};

struct connection {
    struct opening opening;
    int socket;
    bool input_ended, output_ended;
    uint64_t write_refused_at, read_refused_at; /* `progress`, when each last gave EAGAIN */
};

static const struct amphibox_handler_table *table;
static struct handler_message message;
static struct opening openings[HANDLE_LIMIT];
static struct connection connections[DESCRIPTOR_LIMIT];
static size_t connection_count;

/* Counts the calls that did not give EAGAIN. */
static uint64_t progress = 1;

_Noreturn void serve(char **stack);

/* The loader has set the C library up, so none of that one's start-up code need be linked in. */
__asm__(".text\n.globl start\nstart: mov %rsp, %rdi; call serve");

static int64_t counted(int64_t result)
{
    progress += result != -EAGAIN;
    return result;
}

static int64_t begin(struct opening *opening, const char *name, int flags)
{
    opening->state = NULL;

    int result = table->open != NULL ? table->open(name, flags, &opening->state) : 0;

    opening->is_open = result == 0;
    return counted(result);
}

static void end(struct opening *opening)
{
    if (opening->is_open && table->close != NULL) {
        table->close(opening->state);
    }
    opening->is_open = false;
    progress++;
}

static int64_t take(const struct opening *opening, size_t size)
{
    return counted(table->read != NULL ? table->read(opening->state, message.bytes, size)
                                       : -EINVAL);
}

static int64_t give(const struct opening *opening, size_t size)
{
    return counted(table->write != NULL ? table->write(opening->state, message.bytes, size)
                                        : -EINVAL);
}

static int64_t seek(const struct opening *opening, int64_t offset, int whence)
{
    return table->seek != NULL ? table->seek(opening->state, offset, whence) : -ESPIPE;
}

static int64_t transfer(const struct opening *opening, const struct handler_header *asked)
{
    bool is_placed = asked->value != CURRENT_OFFSET;
    int64_t former = is_placed ? seek(opening, 0, SEEK_CUR) : 0;
    int64_t result = is_placed && former >= 0 ? seek(opening, asked->value, SEEK_SET) : former;

    if (result < 0) {
        return result;
    }
    result = (asked->operation == HANDLER_READ ? take : give)(opening, asked->size);
    if (is_placed) {
        seek(opening, former, SEEK_SET);
    }
    return result;
}

static void name_socket(int socket, char *name)
{
    union socket_address address = {0};
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN] = "";
    char port[sizeof "65535"] = "";

    getsockname(socket, &address.any, &length);
    if (address.any.sa_family == AF_UNIX) {
        snprintf(name, NAME_SIZE, "unix:%s", address.local.sun_path);
        return;
    }
    getnameinfo(&address.any, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, NAME_SIZE, address.any.sa_family == AF_INET ? "tcp:%s:%s" : "tcp:[%s]:%s", host,
             port);
}

/* Each connection has a descriptor, so there is room for it. */
static int64_t accept_connection(int socket)
{
    struct connection *connection = &connections[connection_count];
    char name[NAME_SIZE];

    if (socket < 0) {
        return -ECONNREFUSED;
    }
    *connection = (struct connection){.socket = socket};
    name_socket(socket, name);

    int64_t result = begin(&connection->opening, name, O_RDWR);

    if (result == 0) {
        connection_count++;
    } else {
        close(socket);
    }
    return result;
}

static int64_t perform(const struct handler_header *asked)
{
    struct opening *opening = &openings[asked->file];
    char name[NAME_SIZE];

    switch (asked->operation) {
    case HANDLER_OPEN_PATH:
    case HANDLER_OPEN_STREAM:
        snprintf(name, sizeof name, "%s%.*s",
                 asked->operation == HANDLER_OPEN_PATH ? "" : "stream:", PATH_MAX, message.bytes);
        return begin(opening, name, asked->option);
    case HANDLER_CONNECT:
        return accept_connection(asked->option);
    case HANDLER_SEEK:
        return counted(seek(opening, asked->value, asked->option));
    default:
        return transfer(opening, asked);
    }
}

static void answer(int64_t result, size_t size)
{
    message.header.value = result;
    if (write(HANDLER_CHANNEL, &message, sizeof message.header + size) < 0) {
        exit(EXIT_FAILURE);
    }
}

/* False once the program has ended. The runtime judges each result. */
static bool serve_message(void)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(HANDLER_CHANNEL, &message, sizeof message));

    /* A caller that is killed takes its message back. */
    if (size <= 0) {
        return size < 0 && errno == EAGAIN;
    }
    const struct handler_header asked = message.header;

    if (asked.operation == HANDLER_CLOSE) {
        end(&openings[asked.file]);
        return true;
    }
    int64_t result = perform(&asked);
    bool has_bytes = asked.operation == HANDLER_READ && result > 0 && result <= asked.size;

    answer(result, has_bytes ? (size_t)result : 0);
    return true;
}

/* No call waits for an answer now, so the runtime takes one for impossible and ends the sandbox. */
static int64_t at_most(int64_t result, int64_t size)
{
    if (result > size) {
        answer(result, 0);
    }
    return result;
}

/* What the handler does not take stays in the socket. False if nothing moved. */
static bool carry_input(struct connection *connection)
{
    int64_t size =
        recv(connection->socket, message.bytes, sizeof message.bytes, MSG_PEEK | MSG_DONTWAIT);

    if (size <= 0) {
        connection->input_ended = size == 0 || errno != EAGAIN;
        return false;
    }
    int64_t taken = at_most(give(&connection->opening, (size_t)size), size);

    if (taken > 0) {
        recv(connection->socket, message.bytes, (size_t)taken, MSG_DONTWAIT);
    } else if (taken == -EAGAIN) {
        connection->write_refused_at = progress;
    } else {
        connection->input_ended = true;
    }
    return taken > 0;
}

static void carry_output(struct connection *connection)
{
    int64_t size = at_most(take(&connection->opening, SOCKET_PIECE_SIZE), SOCKET_PIECE_SIZE);

    if (size == -EAGAIN) {
        connection->read_refused_at = progress;
    } else if (size <= 0 ||
               send(connection->socket, message.bytes, (size_t)size, MSG_NOSIGNAL) != size) {
        connection->output_ended = true;
        shutdown(connection->socket, SHUT_WR);
    }
}

static short needs_of(const struct connection *connection)
{
    bool gives = !connection->input_ended && connection->write_refused_at != progress;
    bool takes = !connection->output_ended && connection->read_refused_at != progress;

    return (short)((gives ? POLLIN : 0) | (takes ? POLLOUT : 0));
}

/* A connection is over when the program has ended its side, and the handler has no more to say. */
static void serve_connection(struct connection *connection, struct pollfd record)
{
    int ready = (record.revents & (POLLHUP | POLLERR)) != 0 ? record.events : record.revents;

    if ((ready & POLLIN) != 0) {
        carry_input(connection);
    }
    if ((ready & POLLOUT) != 0) {
        carry_output(connection);
    }
    if (connection->input_ended && (needs_of(connection) & POLLOUT) == 0) {
        end(&connection->opening);
        close(connection->socket);
        *connection = connections[--connection_count];
    }
}

/* True if the channel has a message. */
static bool serve_connections(void)
{
    static struct pollfd records[DESCRIPTOR_LIMIT];
    size_t count = connection_count;
    uint64_t before = progress;

    for (size_t index = 0; index < count; index++) {
        short needs = needs_of(&connections[index]);

        records[index] = (struct pollfd){needs != 0 ? connections[index].socket : -1, needs, 0};
    }
    records[count] = (struct pollfd){HANDLER_CHANNEL, POLLIN, 0};
    poll(records, count + 1, -1);

    /* Backwards, as one that ends is replaced by the last. */
    for (size_t index = count; index-- > 0;) {
        serve_connection(&connections[index], records[index]);
    }
    if (progress != before) {
        ioctl(HANDLER_CHANNEL, HANDLER_NOTE_PROGRESS);
    }
    return records[count].revents != 0;
}

/* What the program sent just before it ended still arrives. */
static void end_all(void)
{
    for (size_t index = 0; index < connection_count; index++) {
        while (!connections[index].input_ended && carry_input(&connections[index])) {
        }
        end(&connections[index].opening);
    }
    for (size_t handle = 0; handle < HANDLE_LIMIT; handle++) {
        end(&openings[handle]);
    }
}

static int find_table(void *library)
{
    const Elf64_Sym *symbol = NULL;
    Dl_info place;

    if (library == NULL) {
        fprintf(stderr, "amphibox: %s\n", dlerror());
        return HANDLER_NOT_LOADED;
    }
    table = dlsym(library, "amphibox_handler");
    if (table == NULL) {
        return HANDLER_WITHOUT_TABLE;
    }
    return dladdr1(table, &place, (void **)&symbol, RTLD_DL_SYMENT) != 0 && symbol != NULL &&
                   ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size == sizeof *table
               ? 0
               : HANDLER_WRONG_TABLE;
}

/* The stack holds the number of arguments, and then those. */
void serve(char **stack)
{
    for (int stream = 0; stream < STANDARD_STREAM_COUNT; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream) {
            exit(EXIT_FAILURE);
        }
    }
    fcntl(HANDLER_CHANNEL, F_SETFD, FD_CLOEXEC);
    fcntl(HANDLER_CHANNEL, F_SETFL, O_NONBLOCK);

    void *library = dlopen(stack[2], RTLD_NOW);

    answer(find_table(library), 0);
    while (!serve_connections() || serve_message()) {
    }
    end_all();
    dlclose(library);
    exit(EXIT_SUCCESS);
}
