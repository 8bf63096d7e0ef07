#include "script/shebang.h"

static bool is_one_of(const char *separators, uint8_t byte)
{
    return byte != '\0' && strchr(separators, byte);
}

/* Removes the text up to the first of the separators, and that one. */
static struct bytes take_word(struct bytes *text, const char *separators)
{
    struct bytes word = bytes_of(text->data, 0);
    while (word.length < text->length && !is_one_of(separators, word.data[word.length]))
        word.length++;
    size_t taken = MIN(word.length + 1, text->length);
    *text = bytes_of(text->data + taken, text->length - taken);
    return word;
}

static bool take_prefix(struct bytes *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->data, prefix, length) != 0)
        return false;
    *text = bytes_of(text->data + length, text->length - length);
    return true;
}

/* False if the word is no flag. */
static bool apply_flag(struct shebang *shebang, struct bytes word)
{
    static const struct {
        const char *name;
        enum script_access access;
    } flags[] = {{"no-writes", SCRIPT_ONLY_READS},
                 {"allow-oom", SCRIPT_WRITES_WHEN_FULL},
                 {"allow-stale", SCRIPT_WRITES},
                 {"no-cluster", SCRIPT_WRITES},
                 {"allow-cross-slot-keys", SCRIPT_WRITES}};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (bytes_equal(word, bytes_of_string(flags[i].name))) {
            shebang->access = MAX(shebang->access, flags[i].access);
            return true;
        }
    }
    return false;
}

static struct shebang refuse(const char *error, struct bytes word)
{
    return (struct shebang){.error = error, .wrong_word = word};
}

struct shebang shebang_parse(struct bytes text)
{
    static const char blanks[] = " \t\r";
    if (text.length < 2 || memcmp(text.data, "#!", 2) != 0)
        return (struct shebang){SCRIPT_MAY_WRITE, .code = text};
    const uint8_t *end = memchr(text.data, '\n', text.length);
    if (!end)
        return refuse("Invalid script shebang", bytes_of(NULL, 0));
    struct bytes line = bytes_of(text.data, (size_t)(end - text.data));
    struct shebang shebang = {SCRIPT_WRITES, .code = bytes_of(end, text.length - line.length)};
    struct bytes engine = take_word(&line, blanks);
    if (!bytes_equal(engine, bytes_of_string("#!lua")))
        return refuse("Unexpected engine in script shebang: ", engine);
    while (line.length > 0) {
        struct bytes option = take_word(&line, blanks);
        if (option.length > 0 && !take_prefix(&option, "flags="))
            return refuse("Unknown lua shebang option: ", option);
        while (option.length > 0) {
            struct bytes flag = take_word(&option, ",");
            if (!apply_flag(&shebang, flag))
                return refuse("Unexpected flag in script shebang: ", flag);
        }
    }
    return shebang;
}
