/* The options that name host processes: --host-process, and each --host-argument after it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"
#include "common/rules.h"
#include "launcher/broker/broker.h"

struct host_rule host_rules[HOST_RULE_LIMIT];
size_t host_rule_count;

static _Noreturn void refuse(const char *path, const char *cause)
{
    fail(STATUS_OWN_FAILURE, "host process %s: %s", path, cause);
}

void host_rule_add(const char *path)
{
    if (host_rule_count == HOST_RULE_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d rules name a host process", HOST_RULE_LIMIT);
    }
    host_rules[host_rule_count++].typed = path;
}

void host_rule_add_word(char *word)
{
    if (host_rule_count == 0) {
        fail(STATUS_OWN_FAILURE, "--host-argument needs a --host-process before it");
    }
    struct host_rule *rule = &host_rules[host_rule_count - 1];

    if (rule->word_count == HOST_WORD_LIMIT) {
        fail(STATUS_OWN_FAILURE, "host process %s: its command has more than %d words", rule->typed,
             HOST_WORD_LIMIT);
    }
    rule->command[rule->word_count++] = word;
}

/* A link in the last place is replaced and not followed: a rule for /bin/sh leaves dash alone. */
static void find_place(const char *typed, char *place)
{
    const char *name = typed[0] == '/' ? path_last(typed) : "";

    if (name[0] == '\0' || component_dots(name) != 0) {
        refuse(typed, "expected the absolute path of a file");
    }
    char *folder = duplicate(typed);

    folder[name - typed] = '\0';

    int error = canonicalize(folder, LINKS_TRUSTED, place);

    free(folder);
    if (error != 0 && error != ENOENT) {
        refuse(typed, strerror(error));
    }
    if (!path_append(place, name, strlen(name))) {
        refuse(typed, strerror(ENAMETOOLONG));
    }
}

void host_rules_describe(void)
{
    char place[PATH_MAX];

    for (const struct host_rule *rule = host_rules; rule < host_rules + host_rule_count; rule++) {
        if (rule->word_count == 0 || rule->command[0][0] != '/') {
            refuse(rule->typed, "its command must begin with an absolute path");
        }
        find_place(rule->typed, place);
        image_add_record(RECORD_HOST_PROCESS, place);
        for (size_t index = 0; index < rule->word_count; index++) {
            image_add_record(RECORD_HOST_ARGUMENT, rule->command[index]);
        }
    }
}

static void require_apart(const char *place, const char *other, bool may_be_replaced, bool may_hold)
{
    bool overlaps = strcmp(other, place) == 0 ? other != place && !may_be_replaced
                                              : path_is_within(other, place) ||
                                                    (path_is_within(place, other) && !may_hold);

    if (overlaps) {
        fail(STATUS_OWN_FAILURE, "host process %s: it overlaps %s, which is in use", place, other);
    }
}

static void check_place(const char *place)
{
    /* Besides having nothing beneath it, a rule cannot replace some things or lie within others. */
    static const struct {
        enum record_kind kind;
        bool may_be_replaced, may_hold;
    } others[] = {
        {RECORD_HOST_PROCESS, false, false},  {RECORD_PROGRAM, false, false},
        {RECORD_INTERPRETER, false, false},   {RECORD_SECURE, false, false},
        {RECORD_TRUSTED_FILE, true, false},   {RECORD_TRUSTED_LINK, true, false},
        {RECORD_TRUSTED_FOLDER, false, true}, {RECORD_FOLDER, false, true},
        {RECORD_READ_ONLY, false, true},      {RECORD_READ_WRITE, false, true},
    };

    if (path_is_within(place, "/dev") || path_is_within(place, "/proc") ||
        path_is_within(place, "/sys") || strcmp(place, "/tmp") == 0 || strcmp(place, "/etc") == 0) {
        refuse(place, "that place is the sandbox's own");
    }
    for (size_t index = 0; index < sizeof others / sizeof *others; index++) {
        for (const char *path = NULL; (path = image_next_record(others[index].kind, path));) {
            require_apart(place, path, others[index].may_be_replaced, others[index].may_hold);
        }
    }
    struct routed rule;

    for (const char *cursor = NULL; routed_next(TO_NOTHING, &cursor, &rule);) {
        if (rule.kind == RULE_PATH || rule.kind == RULE_UNIX) {
            require_apart(place, rule.name, false,
                          rule.target == TO_DENY || (rule.target == TO_PRIVATE && !rule.is_single));
        }
    }
}

void host_rules_check_places(void)
{
    for (const char *place = NULL; (place = image_next_record(RECORD_HOST_PROCESS, place));) {
        check_place(place);
    }
}

/* Whoever can change the program, or a link that leads to it, chooses what runs. */
static void require_out_of_reach(const void *subject, const char *canonical)
{
    const struct host_rule *rule = subject;

    for (const struct grant *grant = grants; grant < grants + grant_count; grant++) {
        if (grant->right == RIGHT_CHANGE && path_is_within(canonical, grant->path)) {
            fail(STATUS_OWN_FAILURE,
                 "host process %s: the sandbox could replace %s, as it may write to %s",
                 rule->typed, rule->command[0], grant->path);
        }
    }
}

static void pin(struct host_rule *rule)
{
    const char *given = rule->command[0];
    char canonical[PATH_MAX];
    struct stat status;
    int error =
        canonicalize_visiting(given, (struct path_visitor){require_out_of_reach, rule}, canonical);

    if (error != 0 || access(canonical, X_OK) != 0 || stat(canonical, &status) != 0) {
        fail(STATUS_OWN_FAILURE, "host process %s: %s: %s", rule->typed, given,
             strerror(error != 0 ? error : errno));
    }
    if (!S_ISREG(status.st_mode)) {
        fail(STATUS_OWN_FAILURE, "host process %s: %s: not a regular file", rule->typed, given);
    }
    rule->program = duplicate(canonical);
}

void host_rules_pin(void)
{
    for (size_t index = 0; index < host_rule_count; index++) {
        pin(&host_rules[index]);
    }
}
