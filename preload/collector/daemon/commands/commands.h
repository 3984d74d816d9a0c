/* gpuprof-collector NAME ARGUMENT... calls gp_collector_NAME_main, with NAME as argv[0], for its exit status.
 */
#ifndef GP_COLLECTOR_COMMANDS_H
#define GP_COLLECTOR_COMMANDS_H

#define GP_COLLECTOR_COMMANDS(X) X(serve) X(list) X(resolve) X(launch) X(doctor)

#define GP_COLLECTOR_COMMAND_DECLARE(name) int gp_collector_##name##_main(int argc, char **argv);
GP_COLLECTOR_COMMANDS(GP_COLLECTOR_COMMAND_DECLARE)
#undef GP_COLLECTOR_COMMAND_DECLARE

#endif
