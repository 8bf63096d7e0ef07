#include "import_export/scratch.h"

#include "base/text.h"
#include "common/cli.h"

#include <stdlib.h>
#include <unistd.h>

#define TAIL_BYTES_MAX (256 * KIB)

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

static _Noreturn void give_up(const char *verb)
{
    exit(cli_fail(EXIT_FAILED, "can't %s a temporary file in %s: %m; TMPDIR names another folder", verb,
                  folder()));
}

static int create(void)
{
    char *path = text_format("%s/baton-import.XXXXXX", folder());
    int descriptor = mkstemp(path);
    if (descriptor >= 0)
        unlink(path);
    free(path);
    if (descriptor < 0)
        give_up("make");
    return descriptor;
}

static void write_out(struct scratch *scratch, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.length;) {
        if (scratch->written == 0)
            scratch->descriptor = create();
        ssize_t length = write(scratch->descriptor, bytes.data + done, bytes.length - done);
        if (length <= 0)
            give_up("write");
        done += (size_t)length;
        scratch->written += (size_t)length;
    }
}

void scratch_append(struct scratch *scratch, struct bytes bytes)
{
    if (scratch->tail.length + bytes.length <= TAIL_BYTES_MAX) {
        buffer_append_needed(&scratch->tail, bytes);
        return;
    }
    write_out(scratch, buffer_bytes(&scratch->tail));
    write_out(scratch, bytes);
    buffer_clear(&scratch->tail);
}

void scratch_read(const struct scratch *scratch, uint64_t offset, void *out, size_t length)
{
    require(offset + length <= scratch_length(scratch));
    size_t from_file = offset < scratch->written ? MIN(length, scratch->written - offset) : 0;
    if (from_file && pread(scratch->descriptor, out, from_file, (off_t)offset) != (ssize_t)from_file)
        give_up("read");
    if (from_file < length)
        memcpy((char *)out + from_file, scratch->tail.data + (offset + from_file - scratch->written),
               length - from_file);
}

void scratch_close(struct scratch *scratch)
{
    if (scratch->written)
        close(scratch->descriptor);
    buffer_free(&scratch->tail);
    *scratch = (struct scratch){0};
}
