/* Puts the blocks together into a pipeline, and gives it a new shape. It starts no thread, so a simulation
 * can use it. Except where noted, every worker but io's and rep's must stand still during these calls. */
#pragma once

#include "signals/pipeline.h"

/* With a disk, the pipeline is loading at first, and its `io_worker`, and any `rep_worker`, must be run
 * beside the shape's. */
struct pipeline *assembly_create(const struct config *config, const struct surroundings *outside,
                                 struct failure *failure);
/* After assembly_close_connections(). io's worker must stand still too. Without
 * assembly_finish_files(), the files are left as by a crash. */
void assembly_destroy(struct pipeline *pipeline);

/* Runs the workers on the calling thread, with nothing admitted, until no signal is left. True if no
 * transaction or waiting request is left either, so that the shape can be replaced. The caller sets the
 * admission again. */
bool assembly_settle(struct pipeline *pipeline);

/* Takes those of the settings that can change while the node runs. */
void assembly_take_settings(struct pipeline *pipeline, const struct settings *settings);

/* Takes the users over, in place of the one that PasswordFile stands for. */
void assembly_take_users(struct pipeline *pipeline, struct users *users);

/* These three are for any thread, at any time. The first is NULL unless loading has failed. */
const struct failure *assembly_start_failure(const struct pipeline *pipeline);
bool assembly_has_open_work(const struct pipeline *pipeline);
void assembly_set_admission(struct pipeline *pipeline, enum admission_level admission);

/* After a settling that returned true: builds the blocks on the shape's workers, and hands them the
 * partitions, connections and scans. Returns the old shape, for shape_destroy() once its threads have ended.
 */
struct shape *assembly_replace_shape(struct pipeline *pipeline, struct shape *shape);

/* Ends every connection as if its client had gone, and settles until no transaction is left. io's worker must
 * stand still too. */
void assembly_close_connections(struct pipeline *pipeline);
/* After that settling: puts the last epoch on disk, and sends the replies that waited for it. io's worker
 * must stand still too. */
void assembly_finish_files(struct pipeline *pipeline);
