export const ratingButtons = () => [];
