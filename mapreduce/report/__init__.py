"""A job as a web page. The dashboard serves it live, and `mapreduce report` saves it."""
