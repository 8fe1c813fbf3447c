/*
 * Host processes. The launcher forks the broker before it creates the domain, and can afterwards
 * tell it nothing but the index of a rule. The broker forks a keeper for each command.
 */
#ifndef AMPHIBOX_BROKER_H
#define AMPHIBOX_BROKER_H

#include <sys/socket.h>

#include "common/host_process.h"
#include "launcher/launcher.h"

/* A request is one index. Its answer is an error number, or 0 with HOST_END_COUNT descriptors. */
typedef uint32_t broker_request;
typedef int32_t broker_answer;

struct answer_message {
    broker_answer error;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(HOST_END_COUNT * sizeof(int))];
};

static inline void answer_message_prepare(struct answer_message *message)
{
    *message = (struct answer_message){
        .part = {&message->error, sizeof message->error},
        .header = {.msg_iov = &message->part,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = sizeof message->control},
    };
}

/* rules.c */

struct host_rule {
    const char *typed;                  /* the path that the sandbox executes */
    char *command[HOST_WORD_LIMIT + 1]; /* ends with null */
    size_t word_count;
    char *program; /* the command's file with no link on the way, once host_rules_pin has run */
};

extern struct host_rule host_rules[HOST_RULE_LIMIT];
extern size_t host_rule_count;

void host_rule_add(const char *path);
void host_rule_add_word(char *word);

/* Call it before trust_measure, which then describes the links on the way to each path. */
void host_rules_describe(void);

/* Once the manifest is whole. */
void host_rules_check_places(void);

/* On the machine that runs the commands. */
void host_rules_pin(void);

/* client.c: the launcher's side. Without a rule there is no broker, and the channel is negative. */

void broker_start(void);
int broker_channel(void);

/* The services. Each gives a descriptor or a negated error. */
int broker_start_process(uint64_t index);
int broker_take_pipe(uint64_t stream);

/* broker.c */

_Noreturn void broker_run(int channel);

/* It never waits, as the launcher might not be listening. `ends` is null with an error. */
bool broker_send_answer(int channel, broker_answer error, const int *ends);

/* keeper.c: it answers the request, and lives as long as the command or any descendant does. */

_Noreturn void keeper_run(const struct host_rule *rule, int channel, int lifeline);

#endif
