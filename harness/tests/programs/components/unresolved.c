/* No library has what this one needs. */
void absent_function(void);

void call_it(void)
{
    absent_function();
}
