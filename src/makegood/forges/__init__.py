"""GitHub, GitLab and Gitea: reading an issue, and opening a pull request, with the operator's own login."""
