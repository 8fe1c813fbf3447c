/* Reads what an ELF file asks of its loader (System V ABI, chapter 5). The file may be hostile. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program.h"
#include "launcher/launcher.h"

static bool read_exactly(const struct elf_file *file, void *buffer, size_t size, uint64_t offset)
{
    return pread(file->descriptor, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool read_text(const struct elf_file *file, uint64_t offset, char *text)
{
    ssize_t count = pread(file->descriptor, text, PATH_MAX, (off_t)offset);

    return count > 0 && memchr(text, '\0', (size_t)count) != NULL;
}

static bool read_headers(struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;

    return read_exactly(file, &file->header, sizeof *header, 0) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_X86_64 &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum <= SEGMENT_COUNT_LIMIT &&
           read_exactly(file, file->segments, header->e_phnum * sizeof(Elf64_Phdr),
                        header->e_phoff);
}

static const Elf64_Phdr *find_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t index = 0; index < file->header.e_phnum; index++) {
        if (file->segments[index].p_type == type) {
            return &file->segments[index];
        }
    }
    return NULL;
}

static void read_entries(struct elf_file *file)
{
    const Elf64_Phdr *segment = find_segment(file, PT_DYNAMIC);
    ssize_t size = 0;

    if (segment != NULL && segment->p_filesz > 0) {
        size =
            pread(file->descriptor, file->entries, sizeof file->entries, (off_t)segment->p_offset);
    }
    while (size >= (ssize_t)((file->entry_count + 1) * sizeof(Elf64_Dyn)) &&
           file->entries[file->entry_count].d_tag != DT_NULL) {
        file->entry_count++;
    }
}

bool elf_open(struct elf_file *file, const char *path)
{
    struct stat status;

    /* Merely opening a device can have an effect. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return false;
    }
    file->entry_count = 0;
    file->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->descriptor < 0) {
        return false;
    }
    if (!read_headers(file)) {
        close(file->descriptor);
        return false;
    }
    read_entries(file);
    return true;
}

bool elf_interpreter(const struct elf_file *file, char *text)
{
    const Elf64_Phdr *segment = find_segment(file, PT_INTERP);

    return segment != NULL && read_text(file, segment->p_offset, text);
}

size_t elf_find(const struct elf_file *file, int64_t tag, size_t first)
{
    while (first < file->entry_count && file->entries[first].d_tag != tag) {
        first++;
    }
    return first;
}

bool elf_text(const struct elf_file *file, size_t entry, char *text)
{
    size_t table = elf_find(file, DT_STRTAB, 0);

    if (entry >= file->entry_count || table == file->entry_count) {
        return false;
    }
    uint64_t address = file->entries[table].d_un.d_ptr + file->entries[entry].d_un.d_val;

    for (size_t index = 0; index < file->header.e_phnum; index++) {
        const Elf64_Phdr *segment = &file->segments[index];

        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
            return read_text(file, address - segment->p_vaddr + segment->p_offset, text);
        }
    }
    return false;
}
