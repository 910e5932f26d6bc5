#include "sporeling/devices/ascend/acl.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "sporeling/core/error.h"

namespace sporeling::ascend::acl {
namespace {

using Names = std::initializer_list<const char*>;

/// In the order in which they are searched. Written once, before any card opens.
std::vector<void*>& libraries() {
  static auto* const list = new std::vector<void*>;
  return *list;
}

std::vector<std::string> library_folders() {
  const char* root = std::getenv("ASCEND_HOME_PATH");
  if (root != nullptr && *root != '\0') return {std::string(root) + "/lib64"};
  return {"/usr/local/Ascend/cann/lib64", "/usr/local/Ascend/ascend-toolkit/latest/lib64"};
}

/// Opens those of `names` that are in `folder`. If none opens, it says why.
std::string open_some(const std::string& folder, Names names, std::vector<void*>& opened) {
  const size_t before = opened.size();
  std::string problem = join_text(folder, " has no ", *names.begin());
  for (const char* name : names) {
    const std::string path = join_text(folder, "/", name);
    if (access(path.c_str(), F_OK) != 0) continue;
    if (void* library = dlopen(path.c_str(), RTLD_LAZY)) {
      opened.push_back(library);
    } else {
      problem = dlerror();
    }
  }
  return opened.size() > before ? "" : problem;
}

}  // namespace

constinit thread_local std::string_view current_op;

void load() {
  if (!libraries().empty()) return;
  std::string problems;
  for (const std::string& folder : library_folders()) {
    std::vector<void*> opened;
    // CANN 8.1 has the first name of each list, and later releases have the others.
    std::string problem = open_some(folder, {"libascendcl.so", "libacl_rt.so"}, opened);
    if (problem.empty()) problem = open_some(folder, {"libnnopbase.so"}, opened);
    if (problem.empty()) {
      problem = open_some(
          folder, {"libopapi.so", "libopapi_math.so", "libopapi_nn.so", "libopapi_transformer.so"},
          opened);
    }
    if (problem.empty()) {
      libraries() = std::move(opened);
      return;
    }
    problems += (problems.empty() ? "" : ", and ") + problem;
  }
  fail<Error>("Ascend", "CANN's libascendcl.so and operator libraries must load, but ", problems,
              ". Source CANN's set_env.sh, which sets ASCEND_HOME_PATH, or set ",
              "SPORELING_DEVICE=CPU to run this program on the CPU");
}

void* Symbol::find() const {
  if (void* known = address_.load(std::memory_order_acquire)) return known;
  for (void* library : libraries()) {
    if (void* found = dlsym(library, name().c_str())) return address_ = found;
  }
  return nullptr;
}

void* Symbol::address() const {
  if (void* found = find()) return found;
  fail<Error>(current_op.empty() ? "Ascend" : current_op, "CANN must provide ", name(),
              ", but the one installed does not. Sporeling needs CANN 8.1 or later");
}

std::string take_message() {
  const char* message = recent_message();
  std::string text = message != nullptr ? message : "no message";
  text.erase(text.find_last_not_of(". \n") + 1);
  return text;
}

void check(const Symbol& function, Status status) {
  if (status == kSuccess) return;
  fail<Error>(current_op.empty() ? "Ascend" : current_op, function.name(),
              " failed with ACL error ", status, ": ", take_message(),
              status == kStubLibrary ? ". A link-only stub of CANN has been loaded" : "");
}

}  // namespace sporeling::ascend::acl
