/* A temporary directory for a test to fill with files, such as a copy of /proc and /sys. The state of a test
 * declared with SCRATCH_TREE_TEST is the directory's path. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/require.h"
#include "base/text.h"

#define SCRATCH_TREE_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_tree_make, scratch_tree_remove)

static inline int scratch_tree_make(void **state)
{
    *state = text_format("%s/baton-test-XXXXXX", P_tmpdir);
    return mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_tree_remove_one(const char *path, const struct stat *status, int type,
                                          struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline int scratch_tree_remove(void **state)
{
    int result = nftw(*state, scratch_tree_remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

/* `path` starts with a slash. Its directories are made as needed. */
static inline void scratch_tree_write(const char *root, const char *path, const char *text)
{
    char *whole = text_format("%s%s", root, path);
    for (char *slash = strchr(whole + strlen(root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(whole, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(whole, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
    free(whole);
}
