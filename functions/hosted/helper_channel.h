#pragma once

#include <functional>

#include "functions/hosted/helper_process.h"

namespace millrace::functions {

// One thread's way to a helper process: a request, and then its reply. The helper closes the functions that were opened
// on a channel when the channel is destroyed.
class HelperChannel {
 public:
  // The process must outlive the channel. `while_waiting` is called several times a second during a call, and may throw
  // to give it up, after which the channel takes no other.
  HelperChannel(HelperProcess& process, std::function<void()> while_waiting)
      : process_(process), pipes_(process.OpenPipes()), while_waiting_(std::move(while_waiting)) {}

  uint32_t number() const { return pipes_.number; }

  // Returns the buffer to which the rest of the request is appended.
  Buffer& Begin(Request request);
  // The reply lasts until the next call. Throws what the helper has failed with, or why it has ended.
  ByteReader Call();

 private:
  void Send(std::string_view bytes);
  void Receive(size_t bytes);
  void Await(int descriptor, short event);

  HelperProcess& process_;
  HelperProcess::Pipes pipes_;
  std::function<void()> while_waiting_;
  Buffer request_;
  Buffer reply_;
  bool is_in_call_ = false;
};

}  // namespace millrace::functions
