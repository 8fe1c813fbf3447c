#include "secure/secure.h"

static const char *const texts[] = {
    [SECURE_ACCEPTED] = "the folder is open",
    [SECURE_NO_RELEASE] = "the folder has no release: its owner gives one with `amphibox secure "
                          "release`",
    [SECURE_BAD_RELEASE] = "the folder's release is damaged, or its owner did not sign it",
    [SECURE_UNKNOWN_VERSION] = "the folder has a version of the format that is not known here",
    [SECURE_OTHER_FOLDER] = "the folder's release belongs to another folder",
    [SECURE_OTHER_SANDBOX] = "the folder was released to another measurement or another machine, "
                             "so this sandbox gets no key",
    [SECURE_COUNTER_FAILED] = "the folder's counter cannot be reached: the TPM is absent or failed",
    [SECURE_IN_USE] = "the folder is in use by another sandbox",
    [SECURE_NO_COUNTER_LEFT] = "the machine has no counter left for the folder: `amphibox secure "
                               "forget` frees that of another",
    [SECURE_COUNTER_ABSENT] = "the folder's release continues a counter that this machine does not "
                              "have: its owner can release it with --accept-state",
    [SECURE_FLOOR_MOVED] = "the folder's release has lapsed, as a counter of this machine was "
                           "freed since its evidence: its owner must release it again",
    [SECURE_RELEASE_OUTDATED] = "the folder's release was made for a state that is not the latest: "
                                "its owner must release the latest",
    [SECURE_RETIRED] = "the folder's release is retired: a later one has taken over",
    [SECURE_ROLLED_BACK] = "the folder is not in the state that its counter names: it is an older "
                           "copy, or was tampered with",
    [SECURE_OTHER_STATE] = "the folder is not in the state that its owner released",
    [SECURE_TRUNCATED] = "the folder's blocks are missing, cut short or unreadable",
    [SECURE_DAMAGED] = "the folder's blocks are damaged or were tampered with",
    [SECURE_UNWRITABLE] = "the folder cannot be written",
    [SECURE_MISPLACED_HEAD] = "the folder's first two blocks have changed places: its owner can "
                              "still unpack it",
    [SECURE_FORGET_OUTDATED] =
        "the folder's counter is not as it was in the evidence for `amphibox "
        "secure forget`: unless it is freed already, attest and forget again",
    [SECURE_FORGOTTEN] = "the folder's counter is freed, as its owner asked",
};

const char *secure_refusal_text(uint64_t refusal)
{
    return refusal < sizeof texts / sizeof texts[0] ? texts[refusal] : "the folder was refused";
}
