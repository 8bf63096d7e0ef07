#include "script/cache.h"

/* For SHA1_Init() and its kin. OpenSSL's newer functions take locks and memory, and cost more than a short
 * script does. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <search.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"

enum { TREE_NODE_BYTES = 32 };

struct cached_script {
    struct script_name name; /* first, so that a name can stand for it in a search */
    enum script_origin origin;
    TAILQ_ENTRY(cached_script) by_age;
    size_t length;
    uint8_t text[];
};

struct script_name script_name_of(struct bytes text)
{
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, text.data, text.length);
    SHA1_Final(digest, &context);
    struct script_name name = {0};
    for (size_t i = 0; i < SCRIPT_NAME_BYTES; i++)
        name.text[i] = "0123456789abcdef"[i % 2 ? digest[i / 2] & 0xf : digest[i / 2] >> 4];
    return name;
}

bool script_name_parse(struct bytes digits, struct script_name *name)
{
    if (digits.length != SCRIPT_NAME_BYTES)
        return false;
    bytes_copy((uint8_t *)name->text, digits)[0] = '\0';
    for (size_t i = 0; i < SCRIPT_NAME_BYTES; i++)
        name->text[i] = (char)(name->text[i] | (name->text[i] & 0x40) >> 1);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return memcmp(a, b, SCRIPT_NAME_BYTES);
}

static size_t size_for(size_t length)
{
    return sizeof(struct cached_script) + length + TREE_NODE_BYTES;
}

static struct cached_script *find(const struct script_cache *cache, const struct script_name *name)
{
    struct cached_script **node = tfind(name, &cache->tree, compare_names);
    return node ? *node : NULL;
}

static void shrink(struct script_cache *cache, size_t bytes_max)
{
    for (struct cached_scripts *queue = cache->by_age; queue < cache->by_age + SCRIPT_ORIGIN_COUNT; queue++) {
        for (struct cached_script *script = TAILQ_FIRST(queue), *next; script && cache->bytes > bytes_max;
             script = next) {
            next = TAILQ_NEXT(script, by_age);
            TAILQ_REMOVE(queue, script, by_age);
            tdelete(script, &cache->tree, compare_names);
            cache->bytes -= size_for(script->length);
            free(script);
            progress_show();
        }
    }
    atomic_fetch_add(&cache->generation, 1);
}

static struct cached_script *insert(struct script_cache *cache, const struct script_name *name,
                                    struct bytes text)
{
    size_t size = size_for(text.length), kept_bytes = cache->bytes_max / 4 * 3;
    if (cache->bytes + size > cache->bytes_max)
        shrink(cache, kept_bytes - MIN(kept_bytes, size));
    struct cached_script *script = memory_try(sizeof *script + text.length);
    if (!script)
        return NULL;
    *script = (struct cached_script){.name = *name, .origin = SCRIPT_FROM_EVAL, .length = text.length};
    bytes_copy(script->text, text);
    if (!tsearch(script, &cache->tree, compare_names)) {
        free(script);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&cache->by_age[script->origin], script, by_age);
    cache->bytes += size;
    return script;
}

bool script_cache_add(struct script_cache *cache, const struct script_name *name, struct bytes text,
                      enum script_origin origin)
{
    require(text.length <= SCRIPT_BYTES_MAX);
    pthread_mutex_lock(&cache->lock);
    struct cached_script *script = find(cache, name);
    if (!script)
        script = insert(cache, name, text);
    if (script && origin == SCRIPT_FROM_LOAD) {
        TAILQ_REMOVE(&cache->by_age[script->origin], script, by_age);
        script->origin = origin;
        TAILQ_INSERT_TAIL(&cache->by_age[origin], script, by_age);
    }
    pthread_mutex_unlock(&cache->lock);
    return script;
}

bool script_cache_find(struct script_cache *cache, const struct script_name *name, struct buffer *text)
{
    pthread_mutex_lock(&cache->lock);
    const struct cached_script *script = find(cache, name);
    if (script && text)
        buffer_append(text, bytes_of(script->text, script->length));
    pthread_mutex_unlock(&cache->lock);
    return script;
}

void script_cache_flush(struct script_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    shrink(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

void script_cache_init(struct script_cache *cache, size_t bytes_max)
{
    *cache = (struct script_cache){.bytes_max = bytes_max};
    pthread_mutex_init(&cache->lock, NULL);
    for (size_t i = 0; i < SCRIPT_ORIGIN_COUNT; i++)
        TAILQ_INIT(&cache->by_age[i]);
}

void script_cache_destroy(struct script_cache *cache)
{
    shrink(cache, 0);
    pthread_mutex_destroy(&cache->lock);
}
