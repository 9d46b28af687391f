/** `digits` times ten to the `shift`, rounded and padded as a NumberFormat's options say. */
export function round(digits: string, shift: number, options: object): string;
/** The power of ten of the first digit that is not zero. */
export function magnitude(digits: string): number;
