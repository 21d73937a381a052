#pragma once

#include <optional>

#include "planner/binder/environment.h"
#include "planner/plan/window/window.h"

// The settings under `table.exec.emit.`, which make a group window emit before it closes, or take rows afterwards.
namespace millrace::planner {

// Nothing if the window emits only once. Throws if the settings are incomplete, or the window is a session.
std::optional<WindowFiring> BindWindowFiring(const Windowing& windowing, bool by_processing_time,
                                             const Environment& env);

// For GROUP BY over a window table function, which has no early or late firing. Throws if the settings ask for it.
void RejectWindowFiring(SourceSpan where, const Environment& env);

}  // namespace millrace::planner
