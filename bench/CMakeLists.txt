pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)
add_executable(relay EXCLUDE_FROM_ALL peers/relay.cc)
target_link_libraries(relay PRIVATE PkgConfig::zmq)
