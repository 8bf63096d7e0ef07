/* A script's optional first line, such as `#!lua flags=no-writes`. Any thread. */
#pragma once

#include "base/bytes.h"

/* Without a shebang, a script is SCRIPT_MAY_WRITE. With one it says whether it writes, and SCRIPT_WRITES is
 * refused at its start on a full node. Of several flags, the one that comes last here counts. */
enum script_access { SCRIPT_MAY_WRITE, SCRIPT_WRITES, SCRIPT_WRITES_WHEN_FULL, SCRIPT_ONLY_READS };

struct shebang {
    enum script_access access;
    struct bytes code; /* the rest, from the line break on, so that its lines keep their numbers */
    const char *error; /* NULL if it is right */
    struct bytes wrong_word;
};

struct shebang shebang_parse(struct bytes text);
