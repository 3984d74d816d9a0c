/* Preloaded in front of NVIDIA's libcuda, so that the tracer starts though there is no device. */
int cuInit(unsigned flags)
{
	return 0;
}
