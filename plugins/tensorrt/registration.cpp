// The two functions that TensorRT's registry looks for in a library. They need no link to libnvinfer.
#include "plugin.h"

namespace cluie {
namespace {

class Creator final : public trt::IPluginCreatorV3One {
 public:
  using Make = std::unique_ptr<Plugin> (*)();

  explicit Creator(Make make) : make_(make), signature_(make()->signature()) {
    for (const Attribute& attribute : signature_.attributes) {
      fields_.emplace_back(attribute.name, nullptr, trt::PluginFieldType::kINT64, 1);
    }
    collection_ = {int32_t(fields_.size()), fields_.data()};
  }

  trt::IPluginV3* createPlugin(const char*, const trt::PluginFieldCollection* fields, trt::TensorRTPhase) noexcept override {
    try {
      std::unique_ptr<Plugin> plugin = make_();
      plugin->read_fields(fields);
      return plugin.release();
    } catch (const std::exception& error) {
      log_error(signature_.name, error.what());
      return nullptr;
    }
  }

  const trt::PluginFieldCollection* getFieldNames() noexcept override { return &collection_; }
  const char* getPluginName() const noexcept override { return signature_.name; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }

 private:
  Make make_;
  Signature signature_;
  std::vector<trt::PluginField> fields_;
  trt::PluginFieldCollection collection_{};
};

}  // namespace
}  // namespace cluie

CLUIE_EXPORT void setLoggerFinder(nvinfer1::ILoggerFinder* finder) { cluie::set_logger_finder(finder); }

CLUIE_EXPORT nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
  using cluie::Creator;
  // Never destroyed: the registry may outlive this library's static objects.
  static nvinfer1::IPluginCreatorInterface* const creators[] = {
      new Creator(cluie::make_wkv), new Creator(cluie::make_reorder), new Creator(cluie::make_dmlp)};
  count = std::size(creators);
  return creators;
}
