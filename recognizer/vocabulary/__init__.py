"""A library's templates in memory: settings, loading, the shortlist, enrollment and diagnosis."""
