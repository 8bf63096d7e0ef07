#include "base/detached.h"

#include <pthread.h>

/* The default is 8 MiB, which counts under `ulimit -v`. */
enum { STACK_BYTES = 1 << 20 };

int detached_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (error)
        return error;
    pthread_setname_np(thread, name);
    return pthread_detach(thread);
}
