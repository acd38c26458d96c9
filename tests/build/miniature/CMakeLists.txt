# A project with PyTorch's shape, which builds in seconds.
cmake_minimum_required(VERSION 3.19)
set(CMAKE_C_COMPILER_FORCED ON)  # trying them takes longer than the build
set(CMAKE_CXX_COMPILER_FORCED ON)
project(Torch C CXX)
set(CMAKE_CXX_STANDARD 17)
string(APPEND CMAKE_CXX_FLAGS " -fdiagnostics-color=always")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ENV{ROCM_PATH}/lib;$ENV{HELPER}")

if(EXISTS "$ENV{ROCM_PATH}/lib/libamdhip64.so.6" AND NOT "$ENV{FIND_NO_HIP}")
  set(USE_ROCM ON)
endif()
set(USE_KINETO "$ENV{FIND_KINETO}")

# As HIP's package and FindHIP do it.
set(HIP_HIPCC_EXECUTABLE "$ENV{ROCM_PATH}/bin/hipcc")
set(source "${CMAKE_SOURCE_DIR}/aten/hip/kernel.hip")
set(object "${CMAKE_BINARY_DIR}/kernel.hip.o")
set(archs $ENV{PYTORCH_ROCM_ARCH})
list(TRANSFORM archs PREPEND --offload-arch=)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${HIP_HIPCC_EXECUTABLE} -M ${source} -o ${object}.depend.pre -fPIC ${archs}
  COMMAND ${HIP_HIPCC_EXECUTABLE} -c ${source} -o ${object} -fPIC ${archs}
  DEPENDS ${source} "${CMAKE_SOURCE_DIR}/aten/hip/step.h")

add_library(torch_hip SHARED ${object})
set_target_properties(torch_hip PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(torch_hip "$ENV{ROCM_PATH}/lib/libamdhip64.so.6")
file(GLOB core c10/core/*.c*)
add_library(torch_cpu SHARED ${core})
option(WITH_MARKER "" OFF)
if(WITH_MARKER)
  install(FILES version.txt DESTINATION torch/share RENAME marker.txt)
endif()
target_include_directories(torch_cpu PRIVATE ${CMAKE_SOURCE_DIR})
# As for a CPU kernel, whose copy for each instruction set includes it by its full path.
file(CONFIGURE OUTPUT other.cpp.DEFAULT.cpp CONTENT "#include \"${CMAKE_SOURCE_DIR}/other.cpp\"\n")
add_library(torch SHARED ${CMAKE_BINARY_DIR}/other.cpp.DEFAULT.cpp)
# As for the settings that `torch.__config__` shows.
execute_process(COMMAND git rev-parse HEAD OUTPUT_VARIABLE COMMIT_SHA OUTPUT_STRIP_TRAILING_WHITESPACE)
file(CONFIGURE OUTPUT macros.h CONTENT "#define COMMIT \"${COMMIT_SHA}\"\n")
target_include_directories(torch PRIVATE ${CMAKE_BINARY_DIR})
target_compile_definitions(torch PRIVATE SETTING=$ENV{SETTING})
target_link_libraries(torch -Wl,--no-as-needed torch_cpu torch_hip "$ENV{HELPER}/libhelper.so.1")
install(TARGETS torch torch_cpu torch_hip DESTINATION torch/lib)

include(expected_files.cmake)
install(CODE [[
  execute_process(COMMAND git rev-parse HEAD OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(WRITE "${CMAKE_INSTALL_PREFIX}/torch/version.py"
    "__version__ = '$ENV{PYTORCH_BUILD_VERSION}'\ngit_version = '${commit}'\nhip = '6.4.1'\n")
]])
