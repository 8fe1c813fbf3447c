/* A library for dynamic.c. Tests find its greeting in the file, and change it. */
const char *greeting(void)
{
    return "genuine greeting";
}
