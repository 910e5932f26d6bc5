#pragma once

namespace sporeling {

/// Finishes the work of every accelerator and lets go of it; its tensors cannot be used afterwards.
/// A C++ program should call this before `main` returns. Otherwise it happens during `exit`, when a
/// vendor's library may have begun to take itself apart. The Python module sees to it itself.
void shut_down();

namespace detail {
/// Has `shut_down` call `close`, once.
void at_shutdown(void (*close)());
}  // namespace detail

}  // namespace sporeling
