#include "node/lifecycle.h"

#include "node/assembly.h"

bool lifecycle_start(struct lifecycle *lifecycle, struct platform *platform, struct pipeline *pipeline,
                     struct failure *failure)
{
    struct threads *threads = platform->start_threads(platform, &pipeline->shape->crew, failure);
    struct threads *io_thread = NULL;
    if (!threads)
        return false;
    if (pipeline->lasting.io_worker) {
        io_thread = platform->start_threads(platform, &pipeline->lasting.io_crew, failure);
        if (!io_thread) {
            threads->end(threads);
            return false;
        }
        io_thread->resume(io_thread);
    }
    threads->resume(threads);
    *lifecycle = (struct lifecycle){platform, pipeline, threads, io_thread};
    return true;
}

void lifecycle_stop(struct lifecycle *lifecycle)
{
    struct threads *threads = lifecycle->threads, *io_thread = lifecycle->io_thread;
    threads->pause(threads);
    if (io_thread) {
        io_thread->pause(io_thread);
        io_thread->end(io_thread);
    }
    assembly_settle(lifecycle->pipeline);
    assembly_close_connections(lifecycle->pipeline);
    assembly_finish_files(lifecycle->pipeline);
    threads->end(threads);
}
