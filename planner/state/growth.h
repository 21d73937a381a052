#pragma once

namespace millrace::pb {
class Node;
}

namespace millrace::planner {

// Whether the node's state grows with each new key or row, and neither a TTL nor the watermark ever clears it.
// Requires that its state has been described.
bool StateGrowsForEver(const pb::Node& node);

}  // namespace millrace::planner
