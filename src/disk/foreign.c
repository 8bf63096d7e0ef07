#include "disk/foreign.h"

#define RDB                                                                                            \
    "it is an RDB file of Redis or Valkey, not a backup of baton's. To bring its keys in, start that " \
    "server on it, give it `CONFIG SET aof-use-rdb-preamble no appendonly yes`, and send the .aof "    \
    "files that it then writes to a running node with `redis-cli -p PORT --pipe < FILE`"
#define AOF                                                                                               \
    "it holds Redis commands, as an append-only file does, and is not a backup of baton's. Send it to a " \
    "running node with `redis-cli -p PORT --pipe < FILE`"
#define PACKED(tool)                                                            \
    "it is compressed with " tool ". If it is a backup, restore it with `" tool \
    " -dc < FILE | batond --restore -`"
#define TAR "it is a tar archive. Unpack it: a backup in it can be restored, and a copy of DataDir started on"

/* clang-format off */
static const struct {
    size_t offset;
    const char *magic, *explanation;
} KINDS[] = {
    {0, "REDIS0", RDB},
    {0, "VALKEY0", RDB},
    {0, "*2\r\n$6\r\nSELECT", AOF},
    {0, "#TS:", AOF},
    {0, "\037\213", PACKED("gzip")},
    {0, "\050\265\057\375", PACKED("zstd")},
    {0, "\3757zXZ", PACKED("xz")},
    {0, "BZh", PACKED("bzip2")},
    {0, "\004\042\115\030", PACKED("lz4")},
    {257, "ustar", TAR},
};
/* clang-format on */

const char *foreign_explain_content(struct bytes start)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        size_t length = strlen(KINDS[i].magic);
        if (start.length >= KINDS[i].offset + length &&
            memcmp(start.data + KINDS[i].offset, KINDS[i].magic, length) == 0)
            return KINDS[i].explanation;
    }
    return NULL;
}

bool foreign_is_redis_name(const char *name)
{
    return strcmp(name, "dump.rdb") == 0 || strcmp(name, "appendonly.aof") == 0 ||
           strcmp(name, "appendonlydir") == 0;
}
