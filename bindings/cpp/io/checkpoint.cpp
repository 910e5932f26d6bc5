#include "sporeling/io/checkpoint.h"

#include "sporeling/io/file.h"
#include "sporeling/ops/copy.h"
#include "sporeling/programs/ckpt.h"

namespace sporeling {

TensorDict load_checkpoint(const std::string& path, const LoadOptions& options, Device& device) {
  const detail::FileReader file("load_checkpoint", path);
  TensorDict tensors;
  StringDict strings;
  try {
    const ckpt::Reader reader(file.descriptor());
    if (options.crc_check && !reader.check_crc()) {
      detail::host_hooks.warn("The checkpoint was saved without a CRC, so none was checked.");
    }
    for (size_t entry = 0; entry < reader.size(); ++entry) {
      const std::string& name = reader.name(entry);
      if (options.choice_func && !options.choice_func(name)) continue;
      const ckpt::Value value = reader.read(entry);
      if (const auto* x = std::get_if<Tensor>(&value)) {
        tensors[name] = to_device(*x, device);
      } else {
        strings[name] = std::get<std::string>(value);
      }
    }
  } catch (const ValueError& error) {
    file.refuse(error.what());
  }
  if (tensors.empty() && strings.empty()) file.refuse("it has no entry, or none is chosen");
  if (options.strings != nullptr) *options.strings = std::move(strings);
  return tensors;
}

void save_checkpoint(const std::string& path, const TensorDict& tensors,
                     const SaveOptions& options) {
  constexpr std::string_view kOp = "save_checkpoint";
  ckpt::Entries entries(tensors.begin(), tensors.end());
  for (const auto& [name, text] : options.strings) {
    if (tensors.contains(name))
      fail<ValueError>(kOp, "each value needs a name of its own, but got '", name, "' twice");
    entries.emplace_back(name, text);
  }
  detail::FileWriter file(kOp, path);
  ckpt::write(entries, options.crc_check, [&](std::string_view bytes) { file.text(bytes); });
  file.commit();
}

}  // namespace sporeling
