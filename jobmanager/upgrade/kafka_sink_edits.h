#pragma once

#include "proto/job_graph.pb.h"

// An upsert topic is keyed by bytes. Records that another version has written in another form would stay there for
// good.
namespace millrace {

// Throws if `edited` writes the keys of a topic otherwise than `running` does.
void RequireSameTopicKeys(const pb::JobGraph& running, const pb::JobGraph& edited);

// Throws if it leaves out a column, which a rebuild would not see in the records that have it.
void RequireAllTopicColumns(const pb::JobGraph& running, const pb::JobGraph& edited);

}  // namespace millrace
