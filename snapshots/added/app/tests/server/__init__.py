"""The template's tests and their fixtures. `copier update` maintains this folder."""
