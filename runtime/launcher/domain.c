/* Gives an image to the hypervisor, or works out the measurement that it would then have. */
#include <bearssl/bearssl_hash.h>
#include <sys/mman.h>

#include "driver/amphibox_ioctl.h"
#include "hypercalls.h"
#include "launcher/launcher.h"

static struct amphibox_create creation_of(const struct options *options)
{
    return (struct amphibox_create){
        .kind = options->is_component ? AMPHIBOX_KIND_COMPONENT : AMPHIBOX_KIND_PROGRAM,
        .debug = options_debug(options),
        .frame_limit = options->frame_limit,
    };
}

static struct amphibox_load load_of(struct image image, uint64_t page)
{
    size_t offset = page * AMPHIBOX_FRAME_SIZE;

    return (struct amphibox_load){
        .page = page,
        .source = (uintptr_t)(image.bytes + offset),
        .length = page + 1 < image.pages ? AMPHIBOX_FRAME_SIZE : image.size - offset,
    };
}

static struct amphibox_launch launch_of(const struct options *options)
{
    return (struct amphibox_launch){.entry = 0, .vcpus = options->vcpu_count};
}

int domain_create(struct image image, const struct options *options)
{
    struct amphibox_create create = creation_of(options);
    struct amphibox_launch launch = launch_of(options);
    int device = device_open(options);

    device_control(device, AMPHIBOX_IOCTL_CREATE, &create, "create");
    for (uint64_t page = 0; page < image.pages; page++) {
        struct amphibox_load load = load_of(image, page);

        device_control(device, AMPHIBOX_IOCTL_LOAD, &load, "load");
    }
    device_control(device, AMPHIBOX_IOCTL_LAUNCH, &launch, "launch");
    munmap(image.bytes, image.size);
    return device;
}

static void hash_word(br_sha256_context *hash, uint64_t word)
{
    br_sha256_update(hash, &word, sizeof word);
}

/* docs/hypercalls.md, "The measurement". The driver fills a frame up with zeros. */
void domain_save_measurement(struct image image, const struct options *options)
{
    static char zeros[AMPHIBOX_FRAME_SIZE];
    struct amphibox_create create = creation_of(options);
    struct amphibox_launch launch = launch_of(options);
    uint8_t digest[br_sha256_SIZE];
    char text[2 * sizeof digest + 1];
    br_sha256_context hash;

    br_sha256_init(&hash);
    hash_word(&hash, create.kind);
    hash_word(&hash, create.debug);
    for (uint64_t page = 0; page < image.pages; page++) {
        struct amphibox_load load = load_of(image, page);

        hash_word(&hash, AMPHIBOX_RECORD_LOAD);
        hash_word(&hash, load.page);
        br_sha256_update(&hash, (const void *)load.source, load.length);
        br_sha256_update(&hash, zeros, sizeof zeros - load.length);
    }
    hash_word(&hash, AMPHIBOX_RECORD_LAUNCH);
    hash_word(&hash, launch.entry);
    hash_word(&hash, launch.vcpus);
    br_sha256_out(&hash, digest);
    hexadecimal_encode(digest, sizeof digest, text);
    text[sizeof text - 1] = '\n';
    save_file("--save-measurement", options->save_measurement, text, sizeof text);
}
