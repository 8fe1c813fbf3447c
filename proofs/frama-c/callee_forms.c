/* The launcher's side of one call, for each form of the table: any request, and any outcome of the
 * real call. */

#include "common/signature.h"

#include "arbitrary.h"

/* A canary needs only the first. */
#ifndef FORMS_CHECKED
#define FORMS_CHECKED FORM_COUNT
#endif

static uint64_t rights[HANDLE_LIMIT];
static uint64_t descriptors[HANDLE_LIMIT];
static uint8_t request[PAYLOAD_LIMIT];
static uint8_t reply[PAYLOAD_LIMIT];
static uint8_t kept[KEPT_LIMIT];

static void answer(struct marshal_frame *frame)
{
    if (unmarshal_request(frame, any, any, any, any, any) != MARSHAL_OK) {
        return;
    }
    scramble(request, sizeof request);
    scramble(reply, sizeof reply);
    scramble(frame->cells, sizeof frame->cells);
    marshal_reply(frame, any);
}

static void serve(const struct form *form)
{
    struct marshal_frame frame;

    scramble(&frame, sizeof frame);
    frame.arguments = form->arguments;
    frame.fields = form_fields;
    frame.returns = form->returns;
    frame.rights = rights;
    frame.descriptors = descriptors;
    frame.request = request;
    frame.reply = reply;
    frame.kept = kept;
    for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
        /* The two cases leave no size out. Apart, Eva sees that the second is always refused. */
        if (form->arguments[index][COLUMN_KIND] == KIND_RECORDS) {
            if (frame.values[index] <= KEPT_LIMIT) {
                answer(&frame);
            } else {
                answer(&frame);
            }
            return;
        }
    }
    answer(&frame);
}

int main(void)
{
    scramble(rights, sizeof rights);
    scramble(descriptors, sizeof descriptors);
    scramble(request, sizeof request);
    scramble(reply, sizeof reply);
    scramble(kept, sizeof kept);
    //@ loop unroll FORM_COUNT;
    for (size_t name = 0; name < FORMS_CHECKED; name++) {
        serve(&forms[name]);
    }
    return 0;
}
