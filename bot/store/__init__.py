"""The bot's own state in team.db: jobs, answers, schedules and the audit log."""
