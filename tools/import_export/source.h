/* The file to import, as UTF-8 with no byte-order mark, which can be read many times. What comes from a pipe
 * or has to be converted is kept in a temporary file as it is first read. A byte that is not of the encoding
 * becomes one that is not UTF-8 either, so that it is found with its line and column. The main thread only.
 */
#pragma once

#include "import_export/scratch.h"

#include <iconv.h>
#include <stdio.h>

enum { SOURCE_CHUNK_BYTES = 32 << 10 };

struct source {
    const char *name; /* for messages */
    FILE *file;
    uint64_t size;  /* 0 if it is not known */
    uint64_t start; /* where the text begins in a file that is read in place */
    bool is_spooled, is_converted;
    iconv_t converter;
    struct scratch spool;
    char raw[SOURCE_CHUNK_BYTES]; /* read, and not yet in the spool */
    size_t raw_length;
};

/* Returns an exit status, and has reported any error. `encoding` may be NULL. Close it even if this fails. */
int source_open(struct source *source, const char *path, const char *encoding);
/* Gives at most SOURCE_CHUNK_BYTES, and 0 at the end. It exits if the file can't be read. */
size_t source_read(struct source *source, uint64_t offset, char *out);
void source_close(struct source *source);
