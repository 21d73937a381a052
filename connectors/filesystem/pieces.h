#pragma once

#include <memory>
#include <string>

#include "io/file.h"

// Files in an object store that stay open across checkpoints.
//
// An object exists only once it is whole, so no checkpoint can hold the first bytes of a draft. The writer therefore
// stores those bytes a second time, in one hidden object for each checkpoint, named by its offset in the file:
//   .part-1.pieces.inprogress/0      the bytes up to the first checkpoint
//   .part-1.pieces.inprogress/5120   those from there to the second
// If the file is closed, its draft is published and the pieces are never read. Otherwise a restore joins them.
namespace millrace::connectors {

// Writes the draft of the part file at `path`. Each Sync completes a piece.
std::unique_ptr<FileWriter> CreateDraftWithPieces(FileSystem& files, const std::string& path);

// Publishes the pieces that hold the first `size` bytes as the part file, and removes all of its pieces. Does nothing
// if they have been removed before.
void PublishPieces(FileSystem& files, const std::string& path, uint64_t size);

// Requires that the part file has been published.
void RemovePieces(FileSystem& files, const std::string& path);

}  // namespace millrace::connectors
