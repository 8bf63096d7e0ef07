/* Any file, in either syntax, is refused with a reason or gives a configuration. The first byte picks the
 * syntax and the NodeId. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/require.h"
#include "config/ini_file.h"
#include "config/libconfig_file.h"
#include "config/text_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)

/* libconfig loses a string that a syntax error follows. */
const char *__lsan_default_suppressions(void) // NOLINT(bugprone-reserved-identifier)
{
    return "leak:libconfig.so";
}

static char *read_as_file(const uint8_t *data, size_t size, struct failure *failure)
{
    int file = memfd_create("config", 0);
    require(write(file, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    char *text = text_file_read(path, size, failure);
    close(file);
    return text;
}

/* config_resolve() would read it, and it could be anything on this machine. */
static bool names_a_secret_file(const struct config *config)
{
    const struct settings *settings = &config->settings;
    const char *paths[] = {settings->password_file, settings->arbiter_password_file,
                           settings->cluster_secret_file};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && *paths[i])
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct machine machine = {.memory_bytes = GIB};
    machine_pretend(&machine, 16);
    struct config config;
    config_begin(&config, &machine);

    struct failure failure = {""};
    char *text = read_as_file(data + 1, size - 1, &failure);
    bool is_read = text && (data[0] & 1 ? ini_file_apply(&config, "file", text, data[0] >> 1 & 3, &failure)
                                        : libconfig_file_apply(&config, "file", text, &failure));
    if (!is_read || (!names_a_secret_file(&config) && !config_resolve(&config, &failure)))
        require(failure.message[0]);
    free(text);
    config_free(&config);
    return 0;
}
