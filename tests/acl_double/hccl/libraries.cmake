find_package(nlohmann_json 3.11 REQUIRED)

acl_double_objects(group hccl/group.cpp)
acl_double_objects(communicators hccl/communicators.cpp)
acl_double_objects(collectives hccl/collectives.cpp)
target_include_directories(acl_double_communicators SYSTEM PRIVATE
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)

# With the rest of the state, since the split layout's two libraries share the groups.
target_link_libraries(cann_classic_acl_double PRIVATE acl_double_group)
target_link_libraries(cann_split_acl_double PRIVATE acl_double_group)

acl_double_library(classic hccl communicators collectives)
acl_double_library(split hcomm communicators)
acl_double_library(split hccl collectives)
