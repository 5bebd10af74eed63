"""Background turns that outlive their process, schedules and webhooks."""
