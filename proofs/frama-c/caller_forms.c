/* The sandbox's side of one call, for each form of the table: any arguments, any memory behind
 * them, and any reply. */

#include "common/signature.h"

#include "arbitrary.h"

/* A canary needs only the first. */
#ifndef FORMS_CHECKED
#define FORMS_CHECKED FORM_COUNT
#endif

static uint64_t rights[HANDLE_LIMIT];
static uint8_t payload[PAYLOAD_LIMIT];
static uint8_t kept[KEPT_LIMIT];

static void accept_any_reply(struct marshal_frame *frame)
{
    accept_reply(frame, any, any, any, any);
}

static void call(const struct form *form)
{
    struct marshal_frame frame;

    scramble(&frame, sizeof frame);
    frame.arguments = form->arguments;
    frame.fields = form_fields;
    frame.returns = form->returns;
    frame.rights = rights;
    frame.request = payload;
    frame.reply = payload;
    frame.kept = kept;
    if (marshal_request(&frame) != MARSHAL_OK) {
        return;
    }
    scramble(payload, sizeof payload);
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        const uint64_t *argument = form->arguments[index];

        /* The two cases leave no length out. Apart, Eva sees that the second is always refused. */
        if (argument[COLUMN_KIND] == KIND_IN_OUT_LENGTH) {
            if (frame.lengths[index] <= argument[COLUMN_OPERAND]) {
                accept_any_reply(&frame);
            } else {
                accept_any_reply(&frame);
            }
            return;
        }
    }
    accept_any_reply(&frame);
}

int main(void)
{
    scramble(rights, sizeof rights);
    scramble(payload, sizeof payload);
    scramble(kept, sizeof kept);
    //@ loop unroll FORM_COUNT;
    for (size_t name = 0; name < FORMS_CHECKED; name++) {
        call(&forms[name]);
    }
    return 0;
}
